//! What the text of a cell is, and its value.
//!
//! Nearly every number is a sign, digits, a mark and more digits. Those are read eight digits at a
//! time, and all others go through the standard library.

use std::borrow::Cow;

use super::parsed::CellWriter;
use super::stats::Seen;

/// What pandas reads as missing, and UCI's `?`.
const MISSING: [&str; 21] = [
    "?", "NA", "N/A", "na", "n/a", "<NA>", "#NA", "#N/A", "#N/A N/A", "NULL", "null", "None",
    "NaN", "NAN", "nan", "-NaN", "-nan", "1.#IND", "-1.#IND", "1.#QNAN", "-1.#QNAN",
];

/// The powers of ten that both `u64` and `f64` hold exactly.
const POWERS: [u64; 20] = {
    let mut powers = [1; 20];
    let mut at = 1;
    while at < powers.len() {
        powers[at] = powers[at - 1] * 10;
        at += 1;
    }
    powers
};

/// The leading 64 bits of the reciprocal of each of the [`POWERS`], rounded down.
const RECIPROCALS: [u64; 20] = {
    let mut reciprocals = [0; 20];
    let mut at = 0;
    while at < POWERS.len() {
        let power = POWERS[at] << POWERS[at].leading_zeros();
        reciprocals[at] = (((1 << 127) - 1) / power as u128) as u64;
        at += 1;
    }
    reciprocals
};

/// A one in each byte of a word.
const EACH: u64 = u64::from_le_bytes([1; 8]);

/// A number of the form `-12.50`.
pub(super) struct Plain {
    negative: bool,
    starts_with_zero: bool,
    /// All the digits as one integer, which wraps if there are more than 19.
    digits: u64,
    whole: usize,
    /// The mark and the number of digits after it; zeros if there is none.
    mark: u8,
    decimals: usize,
}

impl Plain {
    /// Reads `bytes[start..end]`, after which no digit follows. `FOR_VALUE` gets the value of a
    /// short number sooner, by a branch on its length that is a loss where no value is wanted.
    #[inline(always)]
    pub(super) fn read<const FOR_VALUE: bool>(
        bytes: &[u8],
        start: usize,
        end: usize,
    ) -> Option<Self> {
        let negative = *bytes.get(start)? == b'-';
        let first = start + usize::from(negative);
        let (digits, at, last) = match end.wrapping_sub(first) {
            len @ 1..=8 if FOR_VALUE => read_short(bytes, first, len),
            _ => read_long(bytes, first, end),
        };
        let whole = at - first;
        let starts_with_zero = bytes.get(first) == Some(&b'0');
        let integer = Self { negative, starts_with_zero, digits, whole, mark: 0, decimals: 0 };
        if at >= end {
            return (at == end && (1..19).contains(&whole)).then_some(integer);
        }
        let mark = bytes[at];
        let decimals = last - at - 1;
        let is_plain = last == end && (mark == b'.' || mark == b',') && whole + decimals > 0;
        is_plain.then_some(Self { mark, decimals, ..integer })
    }

    #[inline(always)]
    pub(super) fn seen(&self) -> Seen {
        if self.mark == 0 {
            let code = Seen::CODE.when(self.starts_with_zero & (self.whole > 1));
            return Seen::NUMBER
                | code
                | Seen::ROUNDS.when(self.whole > 15 && rounds(self.digits.into()));
        }
        let (sure, maybe) = match self.mark {
            b'.' => (Seen::POINT, Seen::MAYBE_POINT),
            _ => (Seen::COMMA, Seen::MAYBE_COMMA),
        };
        let may_group =
            (self.decimals == 3) & (1..4).contains(&self.whole) & !self.starts_with_zero;
        Seen::NUMBER | maybe.when(may_group) | (sure | Seen::REAL).when(!may_group)
    }

    #[inline(always)]
    pub(super) fn integer(&self) -> Option<i64> {
        let magnitude = self.digits.cast_signed();
        (self.mark == 0).then(|| if self.negative { -magnitude } else { magnitude })
    }

    /// The value, unless it has another decimal `mark` or takes more than a few steps to round.
    #[inline(always)]
    pub(super) fn float(&self, mark: u8) -> Option<f64> {
        let len = self.whole + self.decimals;
        if len >= POWERS.len() || self.mark != mark && self.mark != 0 {
            return None;
        }
        let magnitude = if len < 16 || self.digits == 0 {
            // Both are exact, so the division rounds once.
            self.digits.cast_signed() as f64 / POWERS[self.decimals] as f64
        } else {
            quotient(self.digits, self.decimals)?
        };
        Some(f64::from_bits(magnitude.to_bits() | u64::from(self.negative) << 63))
    }

    /// Keeps the value as that of the cell at `position`. `None` if it is not quickly had.
    #[inline(always)]
    pub(super) fn keep(&self, position: usize, cells: &mut CellWriter) -> Option<()> {
        match self.integer() {
            // Among floats, `-0` has a sign.
            Some(0) if self.negative => return None,
            Some(integer) => cells.integer(position, integer),
            None => cells.float(position, self.float(self.mark)?, self.mark),
        }
        Some(())
    }
}

/// The nearest `f64` to `digits`, which is not 0, over ten to the power of `decimals`.
#[inline(always)]
fn quotient(digits: u64, decimals: usize) -> Option<f64> {
    let shift = digits.leading_zeros();
    let product = u128::from(digits << shift) * u128::from(RECIPROCALS[decimals]);
    // The true quotient lies between these two, so it rounds as they do if they agree.
    let below = (product >> 65) as u64 >> 1;
    let [low, high] = [below, below + 2].map(|bound| bound.cast_signed() as f64);
    let exponent = 1023 - 61 + POWERS[decimals].leading_zeros() - shift;
    (low == high).then(|| low * f64::from_bits(u64::from(exponent) << 52))
}

/// Two runs of digits with one byte between them: their value as one run, and where each ends.
#[inline(always)]
fn read_long(bytes: &[u8], first: usize, end: usize) -> (u64, usize, usize) {
    let (whole, at) = read_digits(bytes, first, 0);
    let (digits, last) = if at < end { read_digits(bytes, at + 1, whole) } else { (whole, at) };
    (digits, at, last)
}

/// The same for `len` bytes that fit in a word, where the second run need not wait for the first.
#[inline(always)]
fn read_short(bytes: &[u8], first: usize, len: usize) -> (u64, usize, usize) {
    let word = word_at(bytes, first) << (64 - 8 * len);
    let end = first + len;
    let others = not_digits(word);
    if others == 0 {
        return (value_of(word), end, end);
    }
    let before = word & ((others >> 7) - 1);
    let after = word & (others << 1).wrapping_neg();
    let at = end + others.trailing_zeros() as usize / 8 - 8;
    (value_of(before << 8 | after), at, if others.is_power_of_two() { end } else { at + 1 })
}

/// Appends the digits from `at` on to `value`, and gives where they end.
#[inline(always)]
fn read_digits(bytes: &[u8], mut at: usize, mut value: u64) -> (u64, usize) {
    loop {
        let word = word_at(bytes, at);
        let count = not_digits(word).trailing_zeros() / 8;
        let more = value_of(word.unbounded_shl(64 - 8 * count));
        value = value.wrapping_mul(POWERS[count as usize]).wrapping_add(more);
        at += count as usize;
        if count < 8 {
            return (value, at);
        }
    }
}

/// Eight bytes, the first lowest, in which each digit has become its value.
#[inline(always)]
fn word_at(bytes: &[u8], at: usize) -> u64 {
    let word = match bytes.get(at..at + 8).and_then(<[u8]>::first_chunk) {
        Some(word) => u64::from_le_bytes(*word),
        None => last_word(bytes, at),
    };
    word ^ (EACH * u64::from(b'0'))
}

/// The top bit of each byte that is no digit. A carry can spoil only the bytes after one that is
/// not ASCII.
#[inline(always)]
fn not_digits(word: u64) -> u64 {
    (word.wrapping_add(EACH * 0x76) | word) & (EACH * 0x80)
}

/// The number that eight digits spell.
#[inline(always)]
fn value_of(word: u64) -> u64 {
    let pairs = (word.wrapping_mul(1 + (10 << 8)) >> 8) & 0x00ff_00ff_00ff_00ff;
    let fours = (pairs.wrapping_mul(1 + (100 << 16)) >> 16) & 0x0000_ffff_0000_ffff;
    fours.wrapping_mul(1 + (10_000 << 32)) >> 32
}

#[cold]
fn last_word(bytes: &[u8], at: usize) -> u64 {
    bytes.iter().skip(at).rev().fold(0, |word, &byte| word << 8 | u64::from(byte))
}

/// What a cell with this text is.
pub(super) fn classify(text: &str) -> Seen {
    // All else that starts with a letter is `false`, `true`, `inf`, `infinity` or like `None`.
    if let Some(first) = text.bytes().next().filter(u8::is_ascii_alphabetic)
        && !matches!(
            (first.to_ascii_lowercase(), text.len()),
            (b'f', 5) | (b't', 4) | (b'i', 3 | 8) | (b'n', ..=4)
        )
    {
        return Seen::WORD | Seen::PROSE;
    }
    match Plain::read::<false>(text.as_bytes(), 0, text.len()) {
        Some(plain) => plain.seen(),
        None if text.is_empty() => Seen::EMPTY,
        None if is_missing(text) => Seen::NA,
        None if boolean(text).is_some() => Seen::BOOL,
        None => unusual_number(text).unwrap_or_else(|| {
            Seen::WORD | if is_measure(text) { Seen::MEASURE } else { Seen::PROSE }
        }),
    }
}

/// What a text would be read as, if it were alone in its column.
pub(crate) enum CellValue {
    Missing,
    Bool(bool),
    Integer(i64),
    Float(f64),
    /// Digits that stand for no amount, as in `007`.
    Code,
    Word,
}

pub(crate) fn cell_value(text: &str) -> CellValue {
    let seen = classify(text);
    let mark = if seen.any(Seen::COMMA) { b',' } else { b'.' };
    if seen.any(Seen::WORD) {
        CellValue::Word
    } else if seen.any(Seen::EMPTY | Seen::NA) {
        CellValue::Missing
    } else if seen.any(Seen::CODE | Seen::HUGE) {
        CellValue::Code
    } else {
        let number = || {
            integer(text, mark)
                .map(CellValue::Integer)
                .or_else(|| float(text, mark).map(CellValue::Float))
        };
        boolean(text).map(CellValue::Bool).or_else(number).unwrap_or(CellValue::Word)
    }
}

/// Whether `f64` loses a digit of an integer. A float that is written out ends in zeros instead.
pub(super) fn rounds(magnitude: u128) -> bool {
    magnitude as f64 as u128 != magnitude && !magnitude.is_multiple_of(10)
}

/// `12%`, `$3.50`, `70 kg` or `１２`.
fn is_measure(text: &str) -> bool {
    const SIGNS: [char; 9] = ['$', '€', '£', '¥', '₹', '+', '-', ' ', '\u{a0}'];
    let number = text.trim_start_matches(SIGNS);
    if text.len() > 32 || !number.starts_with(char::is_numeric) {
        return false;
    }
    let unit =
        number.trim_start_matches(|it: char| it.is_numeric() || ".,．".contains(it)).trim_start();
    let is_marked = text.starts_with('$') || !text.is_ascii();
    unit.is_empty() && is_marked || is_unit(unit)
}

pub(super) fn is_unit(text: &str) -> bool {
    const UNITS: &str = "% $ € £ ¥ °c °f a bar cm days deg eur ft g gb gbp h ha hpa hz in k kb kg km kpa kw \
        kwh l lb lbs m m2 m² mb mg min ml mm mph ms pa pcs ppm rpm s sec t units usd v w years yr";
    let is_known = |unit: &str| UNITS.split(' ').any(|known| known == unit);
    text.len() <= 12 && text.to_lowercase().split('/').all(is_known)
}

fn unusual_number(text: &str) -> Option<Seen> {
    let unsigned = text.strip_prefix(['+', '-', '\u{2212}']).unwrap_or(text);
    if !unsigned.starts_with(|it: char| it.is_ascii_digit() || it == '.' || it == ',') {
        let is_infinite = ["inf", "infinity"].iter().any(|it| it.eq_ignore_ascii_case(unsigned));
        return is_infinite.then_some(Seen::NUMBER | Seen::REAL);
    }
    if unsigned.bytes().all(|byte| byte.is_ascii_digit()) {
        let is_code = unsigned.len() > 1 && unsigned.starts_with('0');
        let is_huge = integer(text, b'.').is_none();
        return Some(
            Seen::NUMBER
                | Seen::CODE.when(is_code)
                | Seen::HUGE.when(is_huge)
                | Seen::ROUNDS.when(unsigned.parse().is_ok_and(rounds)),
        );
    }
    if let Some(plain) = Plain::read::<false>(unsigned.as_bytes(), 0, unsigned.len()) {
        return Some(plain.seen());
    }
    let marks = [(b'.', ',', Seen::POINT), (b',', '.', Seen::COMMA)];
    let (mark, group, sure) = marks.into_iter().find(|&(mark, ..)| float(text, mark).is_some())?;
    let is_real = integer(text, mark).is_none();
    let facts = sure.when(text.contains(['.', ','])) | Seen::GROUPED.when(text.contains(group));
    Some(Seen::NUMBER | Seen::REAL.when(is_real) | facts)
}

/// Whether a cell is missing in a column that is not text.
pub(super) fn is_missing(text: &str) -> bool {
    // None of them ends as a number does, which spares numbers the search.
    text.bytes().last().is_none_or(|last| !last.is_ascii_digit() && MISSING.contains(&text))
}

pub(super) fn boolean(text: &str) -> Option<bool> {
    let is = |word: &str| word.eq_ignore_ascii_case(text);
    (is("true") || is("false")).then(|| is("true"))
}

pub(super) fn integer(text: &str, mark: u8) -> Option<i64> {
    standard(text, mark)?.parse().ok()
}

pub(super) fn float(text: &str, mark: u8) -> Option<f64> {
    standard(text, mark)?.parse().ok()
}

/// A number with this decimal `mark`, as Rust spells it. `None` if its groups are not thousands.
fn standard(text: &str, mark: u8) -> Option<Cow<'_, str>> {
    if mark == b'.' && text.bytes().all(|byte| byte.is_ascii() && byte != b',') {
        return Some(text.into());
    }
    let (mark, group) = if mark == b'.' { ('.', ',') } else { (',', '.') };
    // In much of Europe, spreadsheets group by a space that does not break.
    let text =
        text.replacen('\u{2212}', "-", 1).replace(['\u{a0}', '\u{202f}'], &group.to_string());
    let (whole, decimals) = text.split_once(mark).unwrap_or((&text, ""));
    let mut groups = whole.trim_start_matches(['+', '-']).split(group);
    let is_group = |digits: &str| digits.bytes().all(|byte| byte.is_ascii_digit());
    let leads = |it: &str| (1..4).contains(&it.len()) && is_group(it) && !it.starts_with('0');
    let has_no_faults = !whole.contains(group)
        || groups.next().is_some_and(leads) && groups.all(|it| it.len() == 3 && is_group(it));
    (has_no_faults && !decimals.contains(group))
        .then(|| text.replace(group, "").replace(mark, ".").into())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Every text of up to `most` of these `letters`.
    fn texts(letters: &str, most: usize) -> Vec<String> {
        let longer =
            |text: &String| Vec::from_iter(letters.chars().map(|it| format!("{text}{it}")));
        let next = |texts: &Vec<String>| Some(texts.iter().flat_map(longer).collect());
        std::iter::successors(Some(vec![String::new()]), next).take(most + 1).flatten().collect()
    }

    #[test]
    #[cfg_attr(miri, ignore = "too slow")]
    fn plain_numbers_of_any_length_are_those_of_the_standard_library() {
        // The neighbours of the digits, bytes that carry, and lengths around that of a word.
        for text in [texts("09.,-/:é", 5), texts("07.", 10), texts("7-.", 10)].concat() {
            let expected = text.replace(',', ".").parse::<f64>().ok();
            let mark = if text.contains(',') { b',' } else { b'.' };
            let ways = [Plain::read::<true>, Plain::read::<false>];
            for (read, after) in ways.into_iter().flat_map(|it| [(it, ""), (it, ",1234567")]) {
                let plain = read(format!("1,{text}{after}").as_bytes(), 2, 2 + text.len());
                let (float, integer) = plain.map(|it| (it.float(mark), it.integer())).unzip();
                assert_eq!(float.flatten().map(f64::to_bits), expected.map(f64::to_bits), "{text}");
                assert_eq!(integer.flatten(), text.parse().ok(), "{text}");
            }
        }
    }
}
