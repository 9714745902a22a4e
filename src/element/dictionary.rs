//! Numbers the distinct values of a field, in the order in which they first come.

use foldhash::HashMap;

/// The most bytes that fit in one integer beside their count.
const SHORT: usize = 15;

/// A value to look up. A short one is an integer, which is hashed and compared with no branch.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Term<'a> {
    Short(u128),
    Long(&'a [u8]),
}

impl<'a> Term<'a> {
    pub(crate) fn of(bytes: &'a [u8]) -> Self {
        Self::leading(bytes, bytes.len())
    }

    /// The first `len` of these `bytes`. With the rest at hand, one load gets them.
    #[inline(always)]
    pub(super) fn leading(bytes: &'a [u8], len: usize) -> Self {
        if len > SHORT {
            return Self::Long(&bytes[..len]);
        }
        let word = bytes.first_chunk().map_or_else(
            || bytes.iter().rev().fold(0, |word, &byte| word << 8 | u128::from(byte)),
            |word| u128::from_le_bytes(*word),
        );
        Self::Short(word & ((1 << (8 * len)) - 1) | (len as u128) << (8 * SHORT))
    }
}

#[derive(Debug, Default, PartialEq)]
pub(crate) struct Dictionary {
    short: HashMap<u128, usize>,
    long: HashMap<Box<[u8]>, usize>,
}

impl Dictionary {
    pub(crate) fn len(&self) -> usize {
        self.short.len() + self.long.len()
    }

    #[inline(always)]
    pub(crate) fn get(&self, term: Term) -> Option<usize> {
        match term {
            Term::Short(word) => self.short.get(&word).copied(),
            Term::Long(bytes) => self.long.get(bytes).copied(),
        }
    }

    /// The number of a term, which is the next one if it is new.
    #[inline(always)]
    pub(crate) fn add(&mut self, term: Term) -> usize {
        self.get(term).unwrap_or_else(|| self.insert(term))
    }

    #[inline(never)]
    fn insert(&mut self, term: Term) -> usize {
        let number = self.len();
        // In a table that is mostly empty, the first place tried is nearly always right.
        self.short.reserve(if number < 1024 { 4 * number } else { 0 });
        match term {
            Term::Short(word) => self.short.insert(word, number),
            Term::Long(bytes) => self.long.insert(bytes.into(), number),
        };
        number
    }

    /// The bytes of each term, by its number. Every term must have been made from bytes.
    pub(crate) fn into_terms(self) -> Vec<Vec<u8>> {
        let mut terms = vec![Vec::new(); self.len()];
        for (word, number) in self.short {
            let bytes = word.to_le_bytes();
            terms[number] = bytes[..usize::from(bytes[SHORT])].to_vec();
        }
        self.long.into_iter().for_each(|(bytes, number)| terms[number] = bytes.into());
        terms
    }
}
