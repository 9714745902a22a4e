//! Dates and times as people spell them, in seconds since 1970. A time with no offset is UTC.

use chrono::format::{Item, Parsed, StrftimeItems};
use chrono::{Datelike, FixedOffset, NaiveDate, NaiveTime};
use serde_json::{Value, json};

use crate::error::{Result, ensure, error};

/// What can come first in a date such as `01-02-03`.
const ORDERS: [&str; 3] = ["day", "month", "year"];

/// Dates that start with a year of four digits.
const YEAR_FIRST: [&str; 4] = ["%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%Y%m%d"];

/// Dates that name their month.
const NAMED: [&str; 10] = [
    "%d %B %Y",
    "%d-%B-%Y",
    "%d/%B/%Y",
    "%d%B%Y",
    "%B %d, %Y",
    "%B %d %Y",
    "%A, %d %B %Y",
    "%A, %B %d, %Y",
    "%d-%B-%y",
    "%d %B %y",
];

const CLOCKS: [&str; 4] = ["%H:%M:%S%.f", "%H:%M", "%I:%M:%S%.f %p", "%I:%M %p"];

/// How the times of a column are written.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Spelling {
    /// In any usual way, with these of the [`ORDERS`] allowed.
    Usual([bool; 3]),
    /// In this format of `strftime`.
    Format(String),
}

/// What some texts say of their [`Spelling`].
#[derive(Default)]
pub(crate) struct DateEvidence {
    /// For each of the [`ORDERS`], a text that it does not fit.
    against: [Option<String>; 3],
    /// For each order, a text that the two others read differently.
    doubts: [Option<String>; 3],
    /// The first sample that is no time, and its text.
    fault: Option<(usize, String)>,
    has_times: bool,
}

impl Spelling {
    pub(crate) const ANY: Self = Self::Usual([true; 3]);

    pub(crate) fn of_format(format: &str) -> Result<Self> {
        let is_valid = StrftimeItems::new(format).all(|item| item != Item::Error);
        ensure!(
            is_valid,
            Invalid,
            "{format:?} is no format of times; expected one such as \"%d/%m/%Y %H:%M\""
        );
        Ok(Self::Format(format.to_owned()))
    }

    /// The time, or `None` for a gap. The error goes on from the text.
    pub(crate) fn seconds(&self, text: &str) -> Result<Option<i64>, String> {
        let text = text.trim();
        if is_gap(text) {
            return Ok(None);
        }
        let allowed = match self {
            Self::Format(format) => {
                return in_format(text, format)
                    .map(Some)
                    .ok_or_else(|| format!("is no time in the format {format:?}"));
            }
            Self::Usual(allowed) => allowed,
        };
        let mut times = readings(text)
            .into_iter()
            .zip(allowed)
            .filter_map(|(time, is_allowed)| time.filter(|_| *is_allowed));
        match times.next() {
            None => {
                Err("is no date, or has its day and month in another order than the others"
                    .to_owned())
            }
            Some(first) if times.all(|other| other == first) => Ok(Some(first)),
            Some(_) => {
                Err("could have its day or its month first; write it as 2024-01-31".to_owned())
            }
        }
    }

    pub(crate) fn to_json(&self) -> Value {
        match self {
            Self::Format(format) => json!(format),
            Self::Usual(allowed) => {
                ORDERS.iter().zip(allowed).filter(|it| *it.1).map(|it| json!(it.0)).collect()
            }
        }
    }

    pub(crate) fn from_json(json: &Value) -> Option<Self> {
        match json {
            Value::String(format) => Self::of_format(format).ok(),
            _ => json
                .as_array()
                .map(|allowed| Self::Usual(ORDERS.map(|order| allowed.contains(&json!(order))))),
        }
    }
}

impl DateEvidence {
    pub(crate) fn add(&mut self, sample: usize, text: &str) {
        let text = text.trim();
        if self.fault.is_some() || is_gap(text) {
            return;
        }
        let times = readings(text);
        let shown = || String::from_iter(text.chars().take(60));
        if times == [None; 3] {
            self.fault = Some((sample, shown()));
            return;
        }
        self.has_times = true;
        for order in 0..3 {
            if times[order].is_none() {
                self.against[order].get_or_insert_with(shown);
            }
            if times[(order + 1) % 3]
                .zip(times[(order + 2) % 3])
                .is_some_and(|(one, other)| one != other)
            {
                self.doubts[order].get_or_insert_with(shown);
            }
        }
    }

    /// Adds what later samples say.
    pub(crate) fn merge(&mut self, later: Self) {
        let own = self.against.iter_mut().chain(&mut self.doubts);
        for (own, later) in own.zip(later.against.into_iter().chain(later.doubts)) {
            *own = own.take().or(later);
        }
        self.fault = self.fault.take().or(later.fault);
        self.has_times |= later.has_times;
    }

    pub(crate) fn are_all_times(&self) -> bool {
        self.has_times && self.fault.is_none()
    }

    /// The spelling, if the texts settle it. `advice` gives the call that takes a format.
    pub(crate) fn spelling(&self, advice: impl Fn(&str) -> String) -> Result<Spelling> {
        if let Some((sample, text)) = &self.fault {
            return Err(error!(
                Conversion,
                "sample {sample}: {text:?} is no date; correct it, or give its format, as in {}",
                advice("%Y-%m-%d %H:%M")
            ));
        }
        let allowed = self.against.each_ref().map(Option::is_none);
        if let [Some(month_first), Some(day_first), Some(_)] = &self.against {
            return Err(error!(
                Mismatch,
                "{day_first:?} and {month_first:?} have their days and months in different orders; spell them alike"
            ));
        }
        for (excluded, doubt) in self.doubts.iter().enumerate() {
            let others = [(excluded + 1) % 3, (excluded + 2) % 3];
            if let Some(text) =
                doubt.as_ref().filter(|_| others.iter().all(|&order| allowed[order]))
            {
                let [one, other] =
                    others.map(|order| advice(&whole_format(text, order).unwrap_or_default()));
                let [first, second] = others.map(|order| ORDERS[order]);
                return Err(error!(
                    Ambiguous,
                    "{text:?} could have its {first} or its {second} first; write {one} or {other}"
                ));
            }
        }
        Ok(Spelling::Usual(allowed))
    }
}

fn is_gap(text: &str) -> bool {
    text.bytes().last().is_none_or(|last| !last.is_ascii_digit())
        && ["", "?", "NA", "N/A", "<NA>", "#N/A", "NaN", "NaT", "None", "NULL"]
            .iter()
            .any(|gap| gap.eq_ignore_ascii_case(text))
}

/// The time that a text is in each of the [`ORDERS`].
fn readings(text: &str) -> [Option<i64>; 3] {
    if let Some(seconds) = plain_iso(text.as_bytes()) {
        return [Some(seconds); 3];
    }
    let digits = text.bytes().take_while(u8::is_ascii_digit).count();
    let in_any =
        |text: &str, formats: &[&str]| formats.iter().find_map(|format| with_clock(text, format));
    if digits >= 4 {
        let month = || {
            (digits == 4 && text.len() == 7)
                .then(|| in_any(&format!("{text}{}01", text.get(4..5)?), &YEAR_FIRST))?
        };
        let formats = &YEAR_FIRST[..if digits == 8 { 4 } else { 3 }];
        return [in_any(text, formats).or_else(month); 3];
    }
    if text.as_bytes().get(digits + 1).is_some_and(u8::is_ascii_digit) && digits > 0 {
        return [0, 1, 2].map(|order| in_any(text, numeric_formats(text, order)));
    }
    [in_any(text, &NAMED); 3]
}

/// `2024-01-31`, perhaps with `09:30:00`. Most times are so, and this is ten times as fast as a format.
fn plain_iso(text: &[u8]) -> Option<i64> {
    let two = |at: usize| match text[at..] {
        [tens @ b'0'..=b'9', ones @ b'0'..=b'9', ..] => {
            Some(u32::from(10 * (tens - b'0') + (ones - b'0')))
        }
        _ => None,
    };
    let [b'1'..=b'9', _, _, _, b'-', _, _, b'-', _, _, clock @ ..] = text else { return None };
    let time = match clock {
        [] => NaiveTime::MIN,
        [b' ' | b'T', _, _, b':', _, _, b':', _, _] => {
            NaiveTime::from_hms_opt(two(11)?, two(14)?, two(17)?)?
        }
        _ => return None,
    };
    let date = NaiveDate::from_ymd_opt((100 * two(0)? + two(2)?) as i32, two(5)?, two(8)?)?;
    Some(date.and_time(time).and_utc().timestamp())
}

/// The formats for a date of three numbers, of which the first is short.
fn numeric_formats(text: &str, order: usize) -> &'static [&'static str] {
    match (text.bytes().find(|byte| !byte.is_ascii_digit()), order) {
        (Some(b'/'), 0) => &["%d/%m/%Y", "%d/%m/%y"],
        (Some(b'/'), 1) => &["%m/%d/%Y", "%m/%d/%y"],
        (Some(b'.'), 0) => &["%d.%m.%Y", "%d.%m.%y"],
        (Some(b'.'), 1) => &["%m.%d.%Y", "%m.%d.%y"],
        (Some(b'-'), 0) => &["%d-%m-%Y", "%d-%m-%y"],
        (Some(b'-'), 1) => &["%m-%d-%Y", "%m-%d-%y"],
        (Some(b'-'), _) => &["%y-%m-%d"],
        _ => &[],
    }
}

/// A format that reads all of `text` in this `order`, or at least its date.
fn whole_format(text: &str, order: usize) -> Option<String> {
    let date =
        numeric_formats(text, order).iter().find(|format| with_clock(text, format).is_some())?;
    let mut formats = CLOCKS.iter().map(|clock| format!("{date} {clock}"));
    Some(
        formats
            .find(|format| in_format(text, format).is_some())
            .unwrap_or_else(|| (*date).to_owned()),
    )
}

/// A date in this `format`, with any time of day and offset after it.
fn with_clock(text: &str, format: &str) -> Option<i64> {
    let (date, rest) = NaiveDate::parse_and_remainder(text, format)
        .ok()
        .filter(|(date, _)| date.year() >= 1000)?;
    if rest.is_empty() {
        return Some(date.and_time(NaiveTime::MIN).and_utc().timestamp());
    }
    let clock = rest.strip_prefix(['T', 't', ' ', ',', '_'])?.trim_start();
    CLOCKS.iter().find_map(|format| {
        let (time, zone) = NaiveTime::parse_and_remainder(clock, format).ok()?;
        let offset = match zone.trim_start() {
            "" | "Z" | "z" | "UTC" | "GMT" => 0,
            hours if hours.len() == 3 => 3600 * i32::from(hours.parse::<i8>().ok()?),
            zone if zone.len() <= 6 => zone.parse::<FixedOffset>().ok()?.local_minus_utc(),
            _ => return None,
        };
        Some(date.and_time(time).and_utc().timestamp() - i64::from(offset))
    })
}

/// What the format leaves out is the start of its year, month, day or hour.
fn in_format(text: &str, format: &str) -> Option<i64> {
    let mut parsed = Parsed::new();
    chrono::format::parse(&mut parsed, text, StrftimeItems::new(format)).ok()?;
    if let Some(seconds) = parsed.timestamp() {
        return Some(seconds);
    }
    if parsed.day().is_none() && parsed.ordinal().is_none() && parsed.weekday().is_none() {
        parsed.set_month(parsed.month().unwrap_or(1).into()).ok()?;
        parsed.set_day(1).ok()?;
    }
    if parsed.hour_mod_12().is_none() {
        parsed.set_hour(0).ok()?;
    }
    parsed.set_minute(parsed.minute().unwrap_or(0).into()).ok()?;
    let local = parsed.to_naive_date().ok()?.and_time(parsed.to_naive_time().ok()?);
    Some(local.and_utc().timestamp() - i64::from(parsed.offset().unwrap_or(0)))
}
