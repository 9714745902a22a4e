//! Writes each sample as a row, with the quotes that make every text come back as it was.

use super::formula;
use crate::error::{Result, ensure, error};
use crate::field::{Field, check_distinct};
use crate::format::text::number::classify;
use crate::format::text::options::CsvOptions;
use crate::format::text::stats::Seen;
use crate::format::text::syntax::MAX_COLUMNS;
use crate::format::text::write::{Lines, SampleField, Value, print};

pub(in crate::format::text) struct CsvWriter {
    delimiter: u8,
    /// For each byte, whether a reader could trim it or cut a text at it.
    is_special: [bool; 256],
    options: CsvOptions,
    columns: Vec<CsvColumn>,
}

struct CsvColumn {
    name: String,
    is_text: bool,
    /// Whether it is text that does not start with a word, so that only quotes around its name and
    /// all its cells show it to be text.
    is_marked: bool,
}

impl CsvWriter {
    /// Each value of an array gets a column: `x_0`, `x_1`, and so on.
    pub(in crate::format::text) fn new(
        fields: &[Field],
        usual: u8,
        options: &CsvOptions,
    ) -> Result<Self> {
        options.check_for_saving()?;
        let mut columns = Vec::new();
        for field in fields {
            let name = &field.name;
            let width = field.width();
            if field.is_sequence() && !field.is_text() || width == 0 {
                return Err(error!(Unsupported, "CSV cannot hold {field}; save it as JSON Lines"));
            }
            ensure!(
                width <= MAX_COLUMNS - columns.len(),
                Unsupported,
                "with field {name:?}, the columns are past the limit of {MAX_COLUMNS}"
            );
            let is_text = field.is_text() || field.classes().is_some();
            let name =
                |at| if field.shape.is_empty() { name.clone() } else { format!("{name}_{at}") };
            columns.extend((0..width).map(|at| CsvColumn {
                name: name(at),
                is_text,
                is_marked: is_text,
            }));
        }
        check_distinct(columns.iter().map(|column| &column.name[..]))?;
        let delimiter = options.delimiter.unwrap_or(usual);
        let is_special = std::array::from_fn(|byte| {
            let byte = byte as u8;
            byte == delimiter || b"\",;|".contains(&byte) || byte.is_ascii_whitespace()
        });
        Ok(Self { delimiter, is_special, options: options.clone(), columns })
    }

    /// The header waits for the first row, which tells the columns to mark.
    fn header(&mut self, first: &[Value], out: &mut Vec<u8>) {
        for (column, value) in self.columns.iter_mut().zip(first) {
            column.is_marked &= !matches!(value, Value::Text(text) if is_word(text));
        }
        if self.options.spreadsheet_safe {
            out.extend("\u{feff}".as_bytes());
        }
        if self.options.header == Some(false) {
            return;
        }
        // Quotes around everything would mark nothing.
        let needs_quotes = |name: &str| !is_word(name) || self.needs_quotes(name);
        let are_all_marked = self.columns.iter().all(|column| column.is_marked);
        let bare = self.columns.iter().position(|it| are_all_marked && !needs_quotes(&it.name));
        for (at, CsvColumn { name, is_marked, .. }) in self.columns.iter().enumerate() {
            out.extend((at > 0).then_some(self.delimiter));
            self.text(name, *is_marked && bare != Some(at) || !is_word(name), out);
        }
        out.push(b'\n');
    }

    /// Whether a reader could trim the text, cut it up or take it for a comment.
    fn needs_quotes(&self, text: &str) -> bool {
        text.is_empty()
            || text.starts_with(['#', '\u{feff}'])
            || text.bytes().any(|byte| self.is_special[usize::from(byte)])
    }

    #[inline]
    fn text(&self, text: &str, always_quoted: bool, out: &mut Vec<u8>) {
        // What starts so is no formula and no comment.
        if !text.as_bytes().first().is_some_and(u8::is_ascii_alphanumeric) {
            return self.unusual_text(text, always_quoted, out);
        }
        let (mut is_quoted, mut has_quotes) = (always_quoted, false);
        for byte in text.bytes() {
            is_quoted |= self.is_special[usize::from(byte)];
            has_quotes |= byte == b'"';
        }
        if has_quotes {
            return self.unusual_text(text, true, out);
        }
        out.extend(is_quoted.then_some(b'"'));
        out.extend(text.as_bytes());
        out.extend(is_quoted.then_some(b'"'));
    }

    fn unusual_text(&self, text: &str, always_quoted: bool, out: &mut Vec<u8>) {
        let text = if self.options.verbatim {
            text.into()
        } else if self.options.spreadsheet_safe {
            formula::escape_for_good(text)
        } else {
            formula::escape(text)
        };
        let quote = (always_quoted || self.needs_quotes(&text)).then_some(b'"');
        out.extend(quote);
        if text.contains('"') {
            out.extend(text.replace('"', "\"\"").as_bytes())
        } else {
            out.extend(text.as_bytes())
        }
        out.extend(quote);
    }

    #[inline(always)]
    fn cell(&self, column: &CsvColumn, value: Value, spells_missing: bool, out: &mut Vec<u8>) {
        match value {
            Value::Missing if !spells_missing && self.delimiter != b' ' => {}
            Value::Missing => out.extend(if column.is_text { b"\"\"" } else { b"NA" }),
            Value::Text(text) => self.text(text, column.is_marked || text == column.name, out),
            Value::Plain(values, position) => {
                let start = out.len();
                print(values, position, out);
                let mark = self.options.decimal.unwrap_or(b'.');
                if mark == b',' || self.delimiter == b';' {
                    self.localize(mark, start, out);
                }
            }
        }
    }

    /// Gives the number that `out` has from `start` on this decimal mark, beyond doubt.
    fn localize(&self, mark: u8, start: usize, out: &mut Vec<u8>) {
        let Some(point) = out[start..].iter().position(|&byte| byte == b'.') else { return };
        out[start + point] = mark;
        // Three decimals would look like thousands.
        if out.len() - start - point == 4 && out[start + point + 1..].iter().all(u8::is_ascii_digit)
        {
            out.push(b'0');
        }
        if self.delimiter == mark {
            out.insert(start, b'"');
            out.push(b'"');
        }
    }
}

impl Lines for CsvWriter {
    fn start(&mut self, first: &[SampleField], out: &mut Vec<u8>) {
        // A value that cannot be written fails its line.
        let values =
            first.iter().flat_map(SampleField::cells).map(|it| it.unwrap_or(Value::Missing));
        self.header(&Vec::from_iter(values), out);
    }

    fn line(&self, parts: &[SampleField], out: &mut Vec<u8>) -> Result<()> {
        // A row of nothing would be passed over, so one of its missing values is spelled out.
        // Between spaces, they all are.
        let is_empty = parts.iter().all(|part| part.lone_number().is_none() && part.is_missing());
        let spelled = is_empty.then(|| self.columns.iter().position(|it| !it.is_text).unwrap_or(0));
        let mut at = 0;
        for part in parts {
            if let Some((values, position)) = part.lone_number() {
                self.cell(&self.columns[at], Value::Plain(values, position), false, out);
                out.push(self.delimiter);
                at += 1;
                continue;
            }
            for value in part.cells() {
                self.cell(&self.columns[at], value?, spelled == Some(at), out);
                out.push(self.delimiter);
                at += 1;
            }
        }
        out.pop();
        out.push(b'\n');
        Ok(())
    }
}

fn is_word(text: &str) -> bool {
    classify(text.trim()).any(Seen::WORD)
}
