//! Patterns for the paths of files, such as `{split}/{label}/*.jpg`. A template either matches
//! the names in a listing, or is filled from the values of a row.

use std::fmt::{self, Display};

use memchr::memmem::rfind;

use crate::error::{Result, ensure, error};

/// The most bytes in a template, which is also the longest path that Linux takes.
const MAX_LEN: usize = 4096;

/// It prints as it was written, in quotes.
#[derive(Clone, Debug)]
pub(crate) struct Template {
    text: String,
    /// One for each level of the path. The last is a name, and stands for the file.
    pub(crate) levels: Vec<Level>,
    /// The names in braces, each once.
    pub(crate) names: Vec<String>,
}

#[derive(Clone, Debug)]
pub(crate) enum Level {
    /// `**`: any number of folders, or none.
    AnyFolders,
    Name(Vec<Part>),
}

#[derive(Clone, Debug)]
pub(crate) enum Part {
    Text(String),
    /// `*`: any characters, or none.
    Wildcard,
    /// `{id}` or `{id:06}`: the place of the name in [`Template::names`], and the least width.
    Name {
        number: usize,
        width: usize,
    },
}

/// One level of a template, with the values that the levels above it have settled put in.
pub(crate) struct NamePattern {
    /// The text before each hole, and then that after the last.
    texts: Vec<Vec<u8>>,
    /// The number of each hole's name. A wildcard has none.
    holes: Vec<Option<usize>>,
}

impl Template {
    pub(crate) fn parse(text: &str) -> Result<Self> {
        ensure!(text.len() <= MAX_LEN, Invalid, "a template is past the limit of {MAX_LEN} bytes");
        let mut template = Self { text: text.to_owned(), levels: Vec::new(), names: Vec::new() };
        match template.read_levels() {
            Ok(()) => Ok(template),
            Err(fault) => Err(error!(
                Invalid,
                "the template {text:?} {fault}; expected one such as \"train/{{label}}/{{id}}.jpg\""
            )),
        }
    }

    fn read_levels(&mut self) -> Result<(), &'static str> {
        let is_inside =
            confined(&self.text).is_some() && !self.text.split(SLASHES).any(|it| it == "..");
        if !is_inside {
            return Err("leads out of its folder");
        }
        for level in self.text.clone().split(SLASHES).filter(|it| !["", "."].contains(it)) {
            let level = if level == "**" {
                Level::AnyFolders
            } else {
                Level::Name(self.read_parts(level)?)
            };
            self.levels.push(level);
        }
        if self.levels.iter().filter(|it| matches!(it, Level::AnyFolders)).count() > 1 {
            return Err("has ** more than once");
        }
        match self.levels.last() {
            Some(Level::Name(_)) => Ok(()),
            _ => Err("does not end in the name of a file"),
        }
    }

    fn read_parts(&mut self, mut rest: &str) -> Result<Vec<Part>, &'static str> {
        let mut parts = Vec::new();
        while let Some(first) = rest.chars().next() {
            let (part, len) = match first {
                '{' | '}' if rest[1..].starts_with(first) => (Part::Text(first.into()), 2),
                '{' => {
                    let end = rest.find('}').ok_or("has a { that is not closed")?;
                    (self.read_name(&rest[1..end])?, end + 1)
                }
                '}' => return Err("has a } that was not opened"),
                '*' => (Part::Wildcard, 1),
                _ => (Part::Text(first.into()), first.len_utf8()),
            };
            rest = &rest[len..];
            match (parts.last_mut(), part) {
                (Some(Part::Text(text)), Part::Text(more)) => text.push_str(&more),
                (Some(Part::Wildcard | Part::Name { .. }), Part::Wildcard | Part::Name { .. }) => {
                    return Err("has nothing between two names or wildcards to tell them apart");
                }
                (_, part) => parts.push(part),
            }
        }
        Ok(parts)
    }

    fn read_name(&mut self, inside: &str) -> Result<Part, &'static str> {
        let padded =
            inside.rsplit_once(":0").and_then(|(name, it)| Some((name, it.parse::<u8>().ok()?)));
        let (name, width) = padded.unwrap_or((inside, 0));
        if name.is_empty() {
            return Err("has braces with no name in them");
        }
        let number = self.number_of(name).unwrap_or_else(|| {
            self.names.push(name.to_owned());
            self.names.len() - 1
        });
        Ok(Part::Name { number, width: width.into() })
    }

    pub(crate) fn number_of(&self, name: &str) -> Option<usize> {
        self.names.iter().position(|it| it == name)
    }

    fn parts(&self) -> impl Iterator<Item = &Part> {
        self.levels.iter().flat_map(|level| match level {
            Level::Name(parts) => &parts[..],
            Level::AnyFolders => &[Part::Wildcard],
        })
    }

    /// The text that parts `name` from a later name or wildcard in its level.
    pub(crate) fn separator_after(&self, name: &str) -> Option<&str> {
        let wanted = self.number_of(name)?;
        self.levels.iter().find_map(|level| {
            let Level::Name(parts) = level else { return None };
            parts.windows(3).find_map(|parts| match parts {
                [Part::Name { number, .. }, Part::Text(text), _] if *number == wanted => {
                    Some(text.as_str())
                }
                _ => None,
            })
        })
    }

    /// Whether only a listing can tell which file some values stand for.
    pub(crate) fn has_wildcards(&self) -> bool {
        self.parts().any(|part| matches!(part, Part::Wildcard))
    }

    /// The `value` of a name, with the zeros in front that the template asks for.
    pub(crate) fn padded(&self, name: usize, value: &str) -> String {
        let width = self.parts().find_map(|part| match *part {
            Part::Name { number, width } if number == name => Some(width),
            _ => None,
        });
        format!("{value:0>width$}", width = width.unwrap_or(0))
    }

    /// The path for one value of each name, unless it leads out of the folder.
    pub(crate) fn fill(&self, values: &[String]) -> Result<String, String> {
        let mut path = String::new();
        for level in &self.levels {
            let Level::Name(parts) = level else { continue };
            path.extend((!path.is_empty()).then_some('/'));
            for part in parts {
                match part {
                    Part::Text(text) => path.push_str(text),
                    Part::Name { number, .. } => path.push_str(&values[*number]),
                    Part::Wildcard => {}
                }
            }
        }
        confined(&path).ok_or(path)
    }

    /// A template's way to write `text`.
    pub(crate) fn escape(text: &str) -> String {
        text.replace('{', "{{").replace('}', "}}")
    }

    pub(crate) fn text(&self) -> &str {
        &self.text
    }
}

impl Display for Template {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}", self.text)
    }
}

impl NamePattern {
    /// A name with an empty value in `values` is still open.
    pub(crate) fn new(parts: &[Part], values: &[&[u8]]) -> Self {
        let mut texts = Vec::new();
        let mut holes = Vec::new();
        let mut text = Vec::new();
        for part in parts {
            let hole = match *part {
                Part::Text(ref more) => {
                    text.extend(more.as_bytes());
                    continue;
                }
                Part::Name { number, .. } if !values[number].is_empty() => {
                    text.extend(values[number]);
                    continue;
                }
                Part::Name { number, .. } => Some(number),
                Part::Wildcard => None,
            };
            texts.push(std::mem::take(&mut text));
            holes.push(hole);
        }
        texts.push(text);
        Self { texts, holes }
    }

    /// Sets the open `values` from `name`, if that fits. Each hole takes as much as it can, from
    /// the left, and an extension may be in any letter case.
    pub(crate) fn read<'a>(&self, name: &'a [u8], values: &mut [&'a [u8]]) -> Option<()> {
        let ending = &self.texts[self.holes.len()];
        let (mut rest, own) = name.split_at(name.len().checked_sub(ending.len())?);
        let dot = memchr::memrchr(b'.', ending).unwrap_or(ending.len());
        if own[..dot] != ending[..dot] || !own[dot..].eq_ignore_ascii_case(&ending[dot..]) {
            return None;
        }
        for (at, &hole) in self.holes.iter().enumerate().rev() {
            let before = &self.texts[at];
            let room = &rest[..rest.len().checked_sub(usize::from(hole.is_some()))?];
            let start =
                if at == 0 { room.starts_with(before).then_some(0) } else { rfind(room, before) }?;
            let value = &rest[start + before.len()..];
            rest = &rest[..start];
            if let Some(number) = hole {
                let is_repeated = self.holes[at + 1..].contains(&hole);
                if is_repeated && values[number] != value {
                    return None;
                }
                values[number] = value;
            }
        }
        rest.is_empty().then_some(())
    }
}

const SLASHES: [char; 2] = ['/', '\\'];

/// A path in its plainest form, unless it is absolute, a URL, or climbs above its start.
pub(crate) fn confined(path: &str) -> Option<String> {
    let mut parts = Vec::new();
    for part in path.split(SLASHES) {
        match part {
            "" | "." => {}
            ".." => _ = parts.pop()?,
            part => parts.push(part),
        }
    }
    // Windows takes `C:x` for a drive's, and a later colon is as in `12:30.jpg`.
    let has_drive = parts.first().is_some_and(|it| it.ends_with(':') || it.find(':') == Some(1));
    (!path.starts_with(SLASHES) && !has_drive).then(|| parts.join("/"))
}
