//! Lays one leaf's Arrow array out as rows.
//!
//! The array has only the branch that leads to the leaf, so each struct in it has one member.

use std::ops::Range;

use arrow_array::cast::AsArray;
use arrow_array::types::{
    Decimal32Type, Decimal64Type, Decimal128Type, Decimal256Type, DecimalType,
};
use arrow_array::{Array, ArrayRef, make_array, new_null_array};
use arrow_buffer::{Buffer, NullBuffer, OffsetBuffer};
use arrow_data::transform::MutableArrayData;
use arrow_schema::DataType;

use super::bounds::damaged;
use super::schema::Leaf;
use crate::element::{Block, Column};
use crate::error::{Result, ensure, error};
use crate::field::DType;

/// An array, taken apart into its levels.
pub(super) struct ArrowRows {
    lists: Vec<ListLevel>,
    values: LeafValues,
    nulls: Option<NullBuffer>,
    column: Column,
}

pub(super) struct ListLevel {
    items: Items,
    /// The length that each must have.
    len: Option<usize>,
    pub(super) nulls: Option<NullBuffer>,
}

enum Items {
    Fixed(usize),
    Narrow(OffsetBuffer<i32>),
    Wide(OffsetBuffer<i64>),
}

enum LeafValues {
    /// Numbers in the field's own type.
    Numbers(Buffer),
    Binary(ArrayRef),
}

impl ListLevel {
    /// The level of an array of lists, and all their items.
    pub(super) fn of(array: &ArrayRef) -> Option<(Self, ArrayRef)> {
        let (items, below) = if let Some(list) = array.as_fixed_size_list_opt() {
            (Items::Fixed(list.value_length() as usize), list.values())
        } else if let Some(list) = array.as_list_opt() {
            (Items::Narrow(list.offsets().clone()), list.values())
        } else {
            let list = array.as_list_opt()?;
            (Items::Wide(list.offsets().clone()), list.values())
        };
        Some((Self { items, len: None, nulls: array.nulls().cloned() }, below.clone()))
    }

    /// The items of some consecutive lists.
    pub(super) fn items(&self, lists: Range<usize>) -> Range<usize> {
        match &self.items {
            Items::Fixed(len) => lists.start * len..lists.end * len,
            Items::Narrow(offsets) => offsets[lists.start] as usize..offsets[lists.end] as usize,
            Items::Wide(offsets) => offsets[lists.start] as usize..offsets[lists.end] as usize,
        }
    }
}

pub(super) fn is_null(nulls: &Option<NullBuffer>, at: usize) -> bool {
    nulls.as_ref().is_some_and(|nulls| nulls.is_null(at))
}

impl ArrowRows {
    pub(super) fn new(leaf: &Leaf, column: Column, mut array: ArrayRef) -> Result<Self> {
        let mut lists = Vec::new();
        let mut nulls = None;
        loop {
            nulls =
                NullBuffer::union(nulls.as_ref(), array.nulls()).filter(|it| it.null_count() > 0);
            array = if let Some(members) = array.as_struct_opt() {
                members.column(0).clone()
            } else if let Some((level, items)) = ListLevel::of(&array) {
                lists.push(ListLevel {
                    len: leaf.lists[lists.len()],
                    nulls: nulls.take(),
                    ..level
                });
                items
            } else if array.as_any_dictionary_opt().is_some() {
                look_up(&array)?
            } else {
                break;
            };
        }
        if leaf.is_binary() {
            return Ok(Self { lists, values: LeafValues::Binary(array), nulls, column });
        }
        let numbers = numbers(&array, leaf.field.dtype)?;
        if leaf.is_label() && array.data_type().is_signed_integer() {
            let labels = numbers.chunks_exact(leaf.field.dtype.size());
            let known = NullBuffer::from_iter(labels.map(|it| it.iter().any(|&byte| byte != 0xff)));
            nulls =
                NullBuffer::union(nulls.as_ref(), Some(&known)).filter(|it| it.null_count() > 0);
        }
        Ok(Self { lists, values: LeafValues::Numbers(numbers), nulls, column })
    }

    /// The bytes of text in all the rows.
    pub(super) fn text_bytes(&self) -> u64 {
        let LeafValues::Binary(array) = &self.values else { return 0 };
        if let Some(views) = array.as_string_view_opt() {
            return views.lengths().map(u64::from).sum();
        }
        (0..array.len()).map(binary(array)).map(|text| text.len() as u64).sum()
    }

    /// Adds some of the rows to `out`.
    pub(super) fn append(&self, mut rows: Range<usize>, out: &mut Block) -> Result<()> {
        match &self.values {
            // Parquet's texts come so, and are too short to repay a call for each.
            LeafValues::Binary(array)
                if self.nulls.is_none() && array.data_type() == &DataType::Utf8View =>
            {
                let views = array.as_string_view().slice(rows.start, rows.len());
                out.reserve(views.lengths().map(|len| 4 + len as usize).sum())?;
                views.bytes_iter().try_for_each(|text| out.push_row(text.len(), text))
            }
            LeafValues::Binary(array) => {
                let value = binary(array);
                rows.try_for_each(|row| {
                    if is_null(&self.nulls, row) {
                        out.push_missing_row()
                    } else {
                        out.push_row(value(row).len(), value(row))
                    }
                })
            }
            LeafValues::Numbers(numbers) if self.column.has_offsets => rows.try_for_each(|row| {
                if is_null(&self.lists[0].nulls, row) {
                    return out.push_missing_row();
                }
                let steps = self.lists[0].items(row..row + 1);
                out.push_row(steps.len(), &[])?;
                self.elements(numbers, 1, steps, out)
            }),
            LeafValues::Numbers(numbers) => self.elements(numbers, 0, rows, out),
        }
    }

    /// Adds the elements of some `items` of the level at `depth`, whose shape is fixed.
    fn elements(
        &self,
        numbers: &[u8],
        depth: usize,
        items: Range<usize>,
        out: &mut Block,
    ) -> Result<()> {
        let Some(list) = self.lists.get(depth) else { return self.numbers(numbers, items, out) };
        let len = list.len.expect("only a sequence's outer list varies");
        let mut start = items.start;
        for item in items.clone() {
            if is_null(&list.nulls, item) {
                self.elements(numbers, depth + 1, list.items(start..item), out)?;
                self.check_gaps()?;
                let width: usize = self.lists[depth..].iter().filter_map(|it| it.len).product();
                out.grow(width * self.column.encoding.size())?.fill(0);
                start = item + 1;
            } else {
                let found = list.items(item..item + 1).len();
                ensure!(
                    found == len,
                    Corrupt,
                    "found a list of {found} where its shape says {len}"
                );
            }
        }
        self.elements(numbers, depth + 1, list.items(start..items.end), out)
    }

    fn numbers(&self, numbers: &[u8], mut items: Range<usize>, out: &mut Block) -> Result<()> {
        let size = self.column.encoding.with_nulls(false).size();
        let values = &numbers[items.start * size..items.end * size];
        if !self.column.encoding.nulls {
            if self.nulls.is_some() && items.any(|item| is_null(&self.nulls, item)) {
                self.check_gaps()?;
            }
            return out.extend(values);
        }
        let elements = out.grow(items.len() * (size + 1))?.chunks_exact_mut(size + 1);
        for ((element, value), item) in elements.zip(values.chunks_exact(size)).zip(items) {
            if is_null(&self.nulls, item) {
                element.fill(0);
            } else {
                element[..size].copy_from_slice(value);
                element[size] = 1;
            }
        }
        Ok(())
    }

    fn check_gaps(&self) -> Result<()> {
        if self.column.encoding.nulls {
            Ok(())
        } else {
            Err(damaged("a value is missing where its statistics say that none is"))
        }
    }
}

/// The values that a dictionary's keys stand for.
pub(super) fn look_up(array: &ArrayRef) -> Result<ArrayRef> {
    let dictionary = array.as_any_dictionary();
    let values = dictionary.values().to_data();
    if values.is_empty() {
        return Ok(new_null_array(values.data_type(), array.len()));
    }
    let mut found = MutableArrayData::new(vec![&values], false, array.len());
    for key in dictionary.normalized_keys() {
        found.try_extend(0, key, key + 1).map_err(damaged)?;
    }
    Ok(make_array(found.freeze()))
}

/// The way to each value of an array of text or bytes.
pub(super) fn binary<'a>(array: &'a ArrayRef) -> Box<dyn Fn(usize) -> &'a [u8] + 'a> {
    macro_rules! values {
        ($typed:expr) => {{
            let typed = $typed;
            Box::new(move |row| typed.value(row).as_ref())
        }};
    }
    match array.data_type() {
        DataType::Utf8 => values!(array.as_string::<i32>()),
        DataType::LargeUtf8 => values!(array.as_string::<i64>()),
        DataType::Utf8View => values!(array.as_string_view()),
        DataType::Binary => values!(array.as_binary::<i32>()),
        DataType::LargeBinary => values!(array.as_binary::<i64>()),
        DataType::BinaryView => values!(array.as_binary_view()),
        _ => values!(array.as_fixed_size_binary()),
    }
}

pub(super) fn numbers(array: &ArrayRef, dtype: DType) -> Result<Buffer> {
    Ok(match *array.data_type() {
        DataType::Boolean => array.as_boolean().values().iter().map(u8::from).collect(),
        DataType::Decimal32(_, scale) => {
            decimals::<Decimal32Type>(array, scale, dtype, |it| Some(it.into()))?
        }
        DataType::Decimal64(_, scale) => {
            decimals::<Decimal64Type>(array, scale, dtype, |it| Some(it.into()))?
        }
        DataType::Decimal128(_, scale) => decimals::<Decimal128Type>(array, scale, dtype, Some)?,
        DataType::Decimal256(_, scale) => {
            decimals::<Decimal256Type>(array, scale, dtype, |it| it.to_i128())?
        }
        ref stored => {
            let data = array.to_data();
            let size = stored.primitive_width().expect("a number");
            data.buffers()[0].slice_with_length(data.offset() * size, data.len() * size)
        }
    })
}

/// Each decimal as an `i64` if that is the `dtype`, or else the nearest `f64`.
fn decimals<T: DecimalType<Native: std::fmt::Display>>(
    array: &ArrayRef,
    scale: i8,
    dtype: DType,
    widen: fn(T::Native) -> Option<i128>,
) -> Result<Buffer> {
    let array = array.as_primitive::<T>();
    if dtype == DType::I64 {
        let exact = |digits: Option<T::Native>| {
            let Some(digits) = digits else { return Ok(0) };
            widen(digits).and_then(|it| i64::try_from(it).ok()).ok_or_else(|| {
                error!(Conversion, "the whole decimal {digits} does not fit in i64").hint(
                    "store the column as text, or leave it out with `Dataset::options().fields(names)`",
                )
            })
        };
        return Ok(Buffer::from_vec(array.iter().map(exact).collect::<Result<Vec<i64>>>()?));
    }
    let nearest = |&digits: &T::Native| match (widen(digits), u32::try_from(scale)) {
        // Both are exact, so the division rounds once.
        (Some(digits), Ok(scale @ ..=22)) if digits.unsigned_abs() < 1 << 53 => {
            digits as f64 / 10_i128.pow(scale) as f64
        }
        _ => format!("{digits}e{}", -i32::from(scale)).parse().expect("digits and an exponent"),
    };
    Ok(array.values().iter().map(nearest).collect())
}
