//! From text to the ids of tokens, and back.

use std::collections::BTreeSet;
use std::fmt;
use std::sync::Arc;

use ndarray::ArrayView1;

use super::Dataset;
use crate::element::Samples;
use crate::error::{At, Result, ensure, error};
use crate::load::{self, OnBadSample};

/// Makes text into the ids of its tokens, and ids into text. Clones share the vocabulary.
///
/// ```
/// use ndbatch::{Dataset, Tensors, Tokenizer};
///
/// let lines = Dataset::from_tensors(Tensors::new().with_texts("text", ["to be", "or not"]))?;
/// let tokenizer = Tokenizer::characters(&lines, "text")?;
/// assert_eq!(tokenizer.encode("bet")?, [1, 2, 6]);
/// assert_eq!(lines.tokenize("text", "ids", &tokenizer)?.lengths("ids")?, [5, 6]);
/// # Ok::<(), ndbatch::Error>(())
/// ```
#[derive(Clone)]
pub struct Tokenizer {
    vocabulary: Arc<Vocabulary>,
    end: Option<u32>,
    #[cfg_attr(not(feature = "tokenizers"), expect(dead_code, reason = "characters have none"))]
    adds_special_tokens: bool,
}

enum Vocabulary {
    Characters {
        /// In ascending order.
        all: Vec<char>,
        /// The id of each character below 256 that is among them.
        latin: Vec<Option<u32>>,
    },
    #[cfg(feature = "tokenizers")]
    /// With its greatest id plus one. Some ids below that may be unused.
    Trained(tokenizers::Tokenizer, usize),
}

impl Tokenizer {
    /// Reads a Hugging Face `tokenizer.json`, from a path or a URL. The ids are those of Python's
    /// `tokenizers`, but any padding or truncation that the file asks for is left to you.
    #[cfg(feature = "tokenizers")]
    pub fn open(path: impl AsRef<std::path::Path>) -> Result<Self> {
        /// The largest in use have about 35 MB.
        const LARGEST: usize = 256 << 20;
        let fs = crate::storage::FileSystem::default();
        let path = fs.locate(path.as_ref())?;
        let read = || {
            let file = fs.open(&path)?;
            let len = file.len()?;
            ensure!(
                len <= LARGEST as u64,
                Unsupported,
                "a tokenizer is past the limit of {LARGEST} bytes"
            );
            let json = file.read_up_to(0, len as usize)?;
            library(crate::ErrorKind::NotData, "expected a Hugging Face tokenizer.json", || {
                tokenizers::from_bytes(&json)
            })
        };
        let tokenizer = read().at(&*path)?;
        let len = tokenizer.get_vocab(true).map(|(_, id)| id as usize + 1).max().unwrap_or(0);
        Ok(Self::new(Vocabulary::Trained(tokenizer, len)))
    }

    /// A token for each character in a text field, numbered in the order of their code points.
    /// This reads that field.
    pub fn characters(dataset: &Dataset, name: &str) -> Result<Self> {
        let plan = dataset.plan.only(name)?;
        let field = &plan.fields()[0];
        ensure!(field.is_text(), Mismatch, "found {field}, expected a text");
        let among_some = |fields: Vec<Samples>, _: &[usize]| {
            let mut is_there = [false; 256];
            let mut found = foldhash::HashSet::default();
            for character in String::from_utf8_lossy(fields[0].values.bytes()).chars() {
                if !is_there
                    .get_mut(character as usize)
                    .is_some_and(|it| std::mem::replace(it, true))
                {
                    found.insert(character);
                }
            }
            Ok(found)
        };
        let mut all = BTreeSet::new();
        let add = |some| {
            all.extend(some);
            Ok(())
        };
        load::summarize(&plan, OnBadSample::Fail, among_some, add).at(plan.origin(0))?;
        ensure!(!all.is_empty(), Missing, "field {name:?} has no characters to make tokens of");

        let all = Vec::from_iter(all);
        let latin = (0..=u8::MAX).map(|byte| place(&all, byte.into())).collect();
        Ok(Self::new(Vocabulary::Characters { all, latin }))
    }

    /// The same tokenizer, which ends every text with this id. That may be [`len`](Self::len), for
    /// a new token that decodes to nothing.
    #[must_use]
    pub fn with_end(&self, id: u32) -> Self {
        Self { end: Some(id), ..self.clone() }
    }

    /// The same tokenizer, for parts of a text: it adds no tokens such as BERT's `[CLS]` and
    /// `[SEP]`, and no [end](Self::with_end).
    #[must_use]
    pub fn without_special_tokens(&self) -> Self {
        Self { adds_special_tokens: false, end: None, ..self.clone() }
    }

    /// The greatest id plus one, with the end: the rows that an embedding needs.
    #[expect(clippy::len_without_is_empty, reason = "there is always a token")]
    pub fn len(&self) -> usize {
        self.own_len().max(self.end.map_or(0, |end| end as usize + 1))
    }

    /// The id of a whole token, such as `<|endoftext|>`.
    pub fn id(&self, token: &str) -> Option<u32> {
        match &*self.vocabulary {
            Vocabulary::Characters { all, .. } => place(all, token.parse().ok()?),
            #[cfg(feature = "tokenizers")]
            Vocabulary::Trained(tokenizer, _) => tokenizer.token_to_id(token),
        }
    }

    /// The ids of a text. A character that [`characters`](Self::characters) did not find is an error.
    pub fn encode(&self, text: &str) -> Result<Vec<u32>> {
        let mut ids = match &*self.vocabulary {
            Vocabulary::Characters { all, latin } => {
                let id = |character: char| {
                    let known = latin
                        .get(character as usize)
                        .copied()
                        .unwrap_or_else(|| place(all, character));
                    known.ok_or_else(|| error!(Conversion, "the tokenizer has no character {character:?}; make it from all the text, before any split"))
                };
                text.chars().map(id).collect::<Result<Vec<_>>>()?
            }
            #[cfg(feature = "tokenizers")]
            Vocabulary::Trained(tokenizer, _) => {
                let options = tokenizers::EncodeOptions::default()
                    .with_add_special_tokens(self.adds_special_tokens);
                let options = options.without_padding().without_truncation();
                let mut tokens = Vec::with_capacity(text.len() / 3 + 4);
                library(crate::ErrorKind::Conversion, "the text cannot be encoded", || {
                    tokenizer.encode_into(text, &options, &mut tokens)
                })?;
                tokens.into_iter().map(u32::from).collect()
            }
        };
        ids.extend(self.end);
        Ok(ids)
    }

    /// The text of some ids, without special tokens.
    pub fn decode(&self, ids: &[u32]) -> Result<String> {
        let len = self.own_len();
        let ids = Vec::from_iter(
            ids.iter().copied().filter(|&id| (id as usize) < len || Some(id) != self.end),
        );
        if let Some(id) = ids.iter().find(|&&id| id as usize >= len) {
            return Err(error!(Conversion, "{id} is no token; the ids are 0..{len}"));
        }
        match &*self.vocabulary {
            Vocabulary::Characters { all, .. } => {
                Ok(ids.iter().map(|&id| all[id as usize]).collect())
            }
            #[cfg(feature = "tokenizers")]
            Vocabulary::Trained(tokenizer, _) => {
                library(crate::ErrorKind::Conversion, "the ids cannot be decoded", || {
                    tokenizer.decode(&ids, &tokenizers::DecodeOptions::default())
                })
            }
        }
    }

    fn new(vocabulary: Vocabulary) -> Self {
        Self { vocabulary: Arc::new(vocabulary), end: None, adds_special_tokens: true }
    }

    fn own_len(&self) -> usize {
        match &*self.vocabulary {
            Vocabulary::Characters { all, .. } => all.len(),
            #[cfg(feature = "tokenizers")]
            Vocabulary::Trained(_, len) => *len,
        }
    }
}

fn place(all: &[char], character: char) -> Option<u32> {
    all.binary_search(&character).ok().map(|at| at as u32)
}

/// Runs the library, whose failures and panics become errors that begin with `problem`.
#[cfg(feature = "tokenizers")]
fn library<T>(
    kind: crate::ErrorKind,
    problem: &str,
    call: impl FnOnce() -> tokenizers::Result<T>,
) -> Result<T> {
    crate::error::catch(kind, "the tokenizer", || {
        call().map_err(|cause| crate::Error::new(kind, format!("{problem} ({cause})")))
    })
}

impl fmt::Debug for Tokenizer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Tokenizer").field("len", &self.len()).field("end", &self.end).finish()
    }
}

impl Dataset {
    /// Adds a field `to`, with the ids of the text in `from` as a sequence of `u32`. If `to` is
    /// `from`, it replaces it. A missing text is an empty one.
    ///
    /// This is a [`map`](Self::map), so it runs on the workers in each epoch. Before
    /// [`pack`](Self::pack) or [`materialize`](Self::materialize) it runs only once.
    pub fn tokenize(&self, from: &str, to: &str, tokenizer: &Tokenizer) -> Result<Self> {
        let field = self.field(from)?;
        ensure!(
            field.is_text() || field.is_bytes(),
            Mismatch,
            "found {field}, expected a text to tokenize"
        );
        let (input, output, tokenizer) = (from.to_owned(), to.to_owned(), tokenizer.clone());
        self.map([from], move |sample, out| {
            out.sequence(&output, ArrayView1::from(&tokenizer.encode(sample.text(&input)?)?));
            Ok(())
        })
    }
}
