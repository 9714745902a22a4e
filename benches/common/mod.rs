//! Races contenders in turns, so that a noisy machine slows them alike, and reports ratios.
#![allow(dead_code, reason = "each benchmark uses some of it")]

pub mod floor;

use std::ffi::OsStr;
use std::hint::black_box;
use std::process::Command;
use std::time::{Duration, Instant};

use ndbatch::Batches;
use ndbatch::ndarray::{Array1, Array2};

/// Stands for the training step.
#[derive(Default)]
pub struct Consumer {
    /// Whether to hash every value, and not just to read every cache line.
    checks: bool,
    sum: u64,
    /// Time to spend on each batch.
    pub work: Duration,
}

impl Consumer {
    /// The checksum depends on which values lie beside which label, not on the order of samples.
    pub fn eat(&mut self, values: &[f32], labels: &[usize]) {
        if self.checks {
            for (row, &label) in values.chunks(values.len() / labels.len()).zip(labels) {
                let terms = row
                    .iter()
                    .zip(1..)
                    .map(|(value, at): (_, u64)| u64::from(value.to_bits()) * at);
                self.sum = self
                    .sum
                    .wrapping_add(terms.fold(0, u64::wrapping_add).wrapping_mul(label as u64 + 1));
            }
            return;
        }
        black_box(touch(values, f32::to_bits) ^ touch(labels, |label| label as u32));
        if !self.work.is_zero() {
            let start = Instant::now();
            while start.elapsed() < self.work {}
        }
    }

    pub fn eat_arrays(&mut self, values: &Array2<f32>, labels: &Array1<usize>) {
        self.eat(values.as_slice().expect("standard layout"), labels.as_slice().expect("the same"));
    }

    pub fn eat_all(&mut self, batches: Batches) {
        for batch in batches {
            let (values, labels) = batch.and_then(|mut batch| batch.take_pair()).expect("a batch");
            self.eat_arrays(&values, &labels);
        }
    }
}

/// Reads one value of every cache line.
#[inline(never)]
pub fn touch<T: Copy>(values: &[T], bits: impl Fn(T) -> u32) -> u32 {
    let last = values.last().map_or(0, |&value| bits(value));
    values.chunks_exact(64 / size_of::<T>()).fold(last, |sum, line| sum ^ bits(line[0]))
}

/// One epoch of work, whose number it is given.
pub type Contender<'a> = &'a mut dyn FnMut(&mut Consumer, u64);

pub fn checksum(contender: Contender) -> u64 {
    let mut consumer = Consumer { checks: true, ..Consumer::default() };
    contender(&mut consumer, 0);
    consumer.sum
}

pub fn seconds(work: impl FnOnce()) -> f64 {
    let start = Instant::now();
    work();
    start.elapsed().as_secs_f64()
}

/// Each contender's time in each round.
pub struct Race(pub Vec<Vec<f64>>);

impl Race {
    /// Checks that all give the same output, which also warms them up, and then times them.
    pub fn run(rounds: usize, contenders: &mut [Contender]) -> Self {
        let sums: Vec<u64> = contenders.iter_mut().map(|contender| checksum(*contender)).collect();
        assert!(sums.iter().all(|&sum| sum == sums[0]), "outputs differ: {sums:?}");
        Self::timed(rounds, contenders.len(), |who, round| {
            seconds(|| contenders[who](&mut Consumer::default(), round))
        })
    }

    /// `time` runs one of `count` contenders. Each round starts with another of them.
    pub fn timed(rounds: usize, count: usize, mut time: impl FnMut(usize, u64) -> f64) -> Self {
        let mut times = vec![Vec::new(); count];
        for round in 0..rounds {
            for who in (0..count).map(|turn| (turn + round) % count) {
                times[who].push(time(who, round as u64 + 1));
            }
        }
        Self(times)
    }

    /// The median, over the rounds, of one contender's time over another's.
    pub fn ratio(&self, of: usize, to: usize) -> f64 {
        median(self.ratios(of, to))
    }

    /// The same over the five rounds in a row in which it is greatest.
    pub fn worst_spell(&self, of: usize, to: usize) -> f64 {
        self.ratios(of, to).windows(5).map(|spell| median(spell.to_vec())).fold(0.0, f64::max)
    }

    fn ratios(&self, of: usize, to: usize) -> Vec<f64> {
        self.0[of].iter().zip(&self.0[to]).map(|(of, to)| of / to).collect()
    }

    pub fn time(&self, of: usize) -> f64 {
        median(self.0[of].clone())
    }
}

pub fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

pub enum Target {
    AtMost(f64),
    AtLeast(f64),
}

pub fn report(what: &str, figure: f64, target: Target, note: &str) {
    let (sign, bound, met) = match target {
        Target::AtMost(bound) => ("<=", bound, figure <= bound),
        Target::AtLeast(bound) => (">=", bound, figure >= bound),
    };
    let verdict = if met { "met" } else { "MISSED" };
    println!("{what:<62} {figure:>8.3} {sign} {bound:<6} {verdict:<6} {note}");
}

/// Runs the parts whose names the command line has, or all of them.
pub fn run_parts(parts: &[(&str, fn())]) {
    let chosen: Vec<String> = std::env::args().skip(1).filter(|it| !it.starts_with("--")).collect();
    for (name, part) in parts {
        if chosen.is_empty() || chosen.iter().any(|it| it == name) {
            println!("\n{name}");
            part();
        }
    }
}

/// A figure from one of Linux's files under `/proc/self`, or NaN where there are none.
pub fn process_figure(file: &str, key: &str) -> f64 {
    let text = std::fs::read_to_string(format!("/proc/self/{file}")).unwrap_or_default();
    let figure = text
        .lines()
        .find_map(|line| line.strip_prefix(key)?.split_whitespace().next()?.parse().ok());
    figure.unwrap_or(f64::NAN)
}

/// Runs this program again with `arguments`, so that peak memory is that of one job alone, and
/// gives the numbers that it prints.
pub fn in_child(arguments: &[&str]) -> Vec<f64> {
    let program = std::env::current_exe().expect("this program's path");
    numbers_from(Command::new(program).arg("child").args(arguments))
}

/// Has the interpreter in `PYTHON` do a `job` of a `script`, and gives the numbers that it prints.
pub fn python(script: &str, job: &str, argument: impl AsRef<OsStr>) -> Vec<f64> {
    let python = std::env::var_os("PYTHON").expect("start this with the `run` beside it");
    numbers_from(Command::new(python).args([script, job]).arg(argument))
}

/// The numbers in the last line that a command prints, as libraries print too.
pub fn numbers_from(command: &mut Command) -> Vec<f64> {
    let output = command.output().expect("a child");
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let printed = String::from_utf8_lossy(&output.stdout);
    let words = printed.lines().last().unwrap_or("").split_whitespace();
    words.map(|it| it.parse().expect("a number")).collect()
}

/// The arguments that [`in_child`] gave, if this is its child.
pub fn child_arguments() -> Option<Vec<String>> {
    let mut arguments = std::env::args().skip(1);
    (arguments.next()? == "child").then(|| arguments.collect())
}

/// SplitMix64, for data and for the contenders' shuffles.
pub struct Random(pub u64);

impl Random {
    #[inline]
    pub fn bits(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ self.0 >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        mixed ^ mixed >> 31
    }

    pub fn bytes(&mut self, len: usize) -> Vec<u8> {
        let mut bytes = vec![0; len];
        bytes
            .chunks_mut(8)
            .for_each(|word| word.copy_from_slice(&self.bits().to_le_bytes()[..word.len()]));
        bytes
    }

    pub fn shuffle<T>(&mut self, items: &mut [T]) {
        for newest in 1..items.len() {
            items.swap(newest, ((u128::from(self.bits()) * (newest as u128 + 1)) >> 64) as usize);
        }
    }
}
