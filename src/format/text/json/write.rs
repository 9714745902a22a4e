//! Writes each sample as an object on a line.

use crate::error::Result;
use crate::field::Field;
use crate::format::text::write::{Lines, SampleField, Value, print};

pub(in crate::format::text) struct JsonWriter {
    /// What comes before each field's value.
    keys: Vec<Vec<u8>>,
}

impl JsonWriter {
    pub(in crate::format::text) fn new(fields: &[Field]) -> Self {
        let key = |(at, field): (usize, &Field)| {
            let mut key = vec![if at == 0 { b'{' } else { b',' }];
            scalar(&Value::Text(&field.name), &mut key);
            key.push(b':');
            key
        };
        Self { keys: fields.iter().enumerate().map(key).collect() }
    }
}

impl Lines for JsonWriter {
    fn line(&self, parts: &[SampleField], out: &mut Vec<u8>) -> Result<()> {
        for (key, part) in self.keys.iter().zip(parts) {
            out.extend(key);
            if let Some((values, position)) = part.lone_number() {
                write_number(values, position, out);
                continue;
            }
            let shape = &part.field.shape;
            let mut next = part.values.start;
            match part.steps {
                Some(1..) if part.field.is_json() => {
                    let Value::Text(json) = part.text()? else { unreachable!("it is there") };
                    // A line end in JSON is only white space.
                    out.extend(
                        json.bytes()
                            .map(|byte| if matches!(byte, b'\n' | b'\r') { b' ' } else { byte }),
                    );
                }
                _ if part.field.is_text() => scalar(&part.text()?, out),
                Some(steps) => array(part, &[&[steps], &shape[..]].concat(), &mut next, out)?,
                None if part.field.is_sequence() => scalar(&Value::Missing, out),
                None => array(part, shape, &mut next, out)?,
            }
        }
        out.extend(b"}\n");
        Ok(())
    }
}

/// Adds the values from `next` on, as lists of this shape.
fn array(part: &SampleField, shape: &[usize], next: &mut usize, out: &mut Vec<u8>) -> Result<()> {
    let Some((&len, inner)) = shape.split_first() else {
        scalar(&part.value(*next)?, out);
        *next += 1;
        return Ok(());
    };
    out.push(b'[');
    for at in 0..len {
        out.extend((at > 0).then_some(b','));
        array(part, inner, next, out)?;
    }
    out.push(b']');
    Ok(())
}

fn scalar(value: &Value, out: &mut Vec<u8>) {
    match *value {
        Value::Missing => out.extend(b"null"),
        Value::Text(text) => serde_json::to_writer(out, text).expect("writing to memory"),
        Value::Plain(values, position) => write_number(values, position, out),
    }
}

pub(crate) fn write_number(values: &crate::element::Values, position: usize, out: &mut Vec<u8>) {
    print(values, position, out);
    // JSON has no word for it, so this is Python's.
    if out.last() == Some(&b'f') {
        out.truncate(out.len() - 3);
        out.extend(b"Infinity");
    }
}
