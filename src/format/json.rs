//! Walks a JSON header one member at a time.
//!
//! As one tree, JSON can take ninety times its size in memory, so only small values become trees.

use serde_json::{Deserializer, Value};

use crate::error::{Error, Result, ensure, error};

/// The most bytes in a list or an object that is parsed whole.
const MAX_TREE: usize = 1 << 16;

pub(super) struct Json<'a> {
    len: usize,
    rest: &'a [u8],
}

impl<'a> Json<'a> {
    /// Calls `member` with each key of the object that is all of `text`, to read its value.
    pub(super) fn walk(
        text: &'a [u8],
        member: impl FnMut(&mut Self, String) -> Result<()>,
    ) -> Result<()> {
        Self::whole(text, |json| json.object(member))
    }

    /// Has `read` take the value that is all of `text`.
    pub(super) fn whole<T>(text: &'a [u8], read: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let mut json = Self { len: text.len(), rest: text };
        let value = read(&mut json)?;
        if json.rest.trim_ascii().is_empty() { Ok(value) } else { Err(json.expected("the end")) }
    }

    /// Calls `member` with each key of the object that comes next. `null` stands for an empty one.
    pub(super) fn object(
        &mut self,
        mut member: impl FnMut(&mut Self, String) -> Result<()>,
    ) -> Result<()> {
        if self.eat("null") {
            return Ok(());
        }
        self.expect("{")?;
        let mut count = 0;
        while !self.eat("}") {
            if count > 0 {
                self.expect(",")?;
            }
            count += 1;
            super::check_count(count)?;
            let key = self.string()?;
            self.expect(":")?;
            member(self, key)?;
        }
        Ok(())
    }

    /// A string of any length, or another value of at most [`MAX_TREE`] bytes.
    pub(super) fn value(&mut self) -> Result<Value> {
        self.rest = self.rest.trim_ascii_start();
        let is_cut = self.rest.len() > MAX_TREE && !self.rest.starts_with(b"\"");
        let text = if is_cut { &self.rest[..MAX_TREE] } else { self.rest };
        let mut values = Deserializer::from_slice(text).into_iter();
        let value = values.next().ok_or_else(|| self.expected("a value"))?.or_else(|cause| {
            ensure!(
                !(is_cut && cause.is_eof()),
                Unsupported,
                "the JSON value at byte {} is past the limit of {MAX_TREE} bytes",
                self.position()
            );
            // The library has no other way to tell this cause.
            ensure!(
                !cause.to_string().starts_with("recursion limit"),
                Unsupported,
                "the nesting of the JSON value at byte {} is past the limit of 127",
                self.position()
            );
            Err(error!(Corrupt, "broken JSON in the value at byte {}: {cause}", self.position()))
        })?;
        self.rest = &self.rest[values.byte_offset()..];
        Ok(value)
    }

    pub(super) fn string(&mut self) -> Result<String> {
        if self.rest.trim_ascii_start().starts_with(b"\"")
            && let Value::String(text) = self.value()?
        {
            return Ok(text);
        }
        Err(self.expected("a string"))
    }

    /// A list of any length, each of whose items `item` reads.
    pub(super) fn list<T>(&mut self, item: impl Fn(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        self.expect("[")?;
        let mut items = Vec::new();
        while !self.eat("]") {
            if !items.is_empty() {
                self.expect(",")?;
            }
            items.push(item(self)?);
        }
        Ok(items)
    }

    /// Passes white space, and then `token` if that comes next.
    pub(super) fn eat(&mut self, token: &str) -> bool {
        self.rest = self.rest.trim_ascii_start();
        self.rest.strip_prefix(token.as_bytes()).map(|rest| self.rest = rest).is_some()
    }

    fn expect(&mut self, token: &str) -> Result<()> {
        if self.eat(token) { Ok(()) } else { Err(self.expected(&format!("`{token}`"))) }
    }

    fn expected(&self, what: &str) -> Error {
        let found = String::from_utf8_lossy(&self.rest[..self.rest.len().min(16)]);
        error!(Corrupt, "expected {what} at byte {} of the JSON, found {found:?}", self.position())
    }

    fn position(&self) -> usize {
        self.len - self.rest.len()
    }
}
