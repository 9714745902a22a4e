//! Next-token batches from a flat file of `u16` tokens, larger than the budget.

use ndbatch::ndarray::{Array2, s};
use ndbatch::{Dataset, Result};

const CONTEXT: usize = 128;
const VOCABULARY: usize = 251;

fn main() -> Result<()> {
    // In this language each token is followed by three times itself plus one.
    let file = tempfile::NamedTempFile::new()?;
    let tokens =
        std::iter::successors(Some(1_u16), |token| Some((3 * token + 1) % VOCABULARY as u16));
    std::fs::write(&file, Vec::from_iter(tokens.take(4_000_000).flat_map(u16::to_le_bytes)))?;

    // One token more than the context, so that each input has a target.
    let text = Dataset::options().dense("tokens:u16".parse()?).memory(2 << 20).open(&file)?;
    let windows = text.windows(CONTEXT + 1, CONTEXT)?;
    println!("{} tokens make {} windows", text.len(), windows.len());

    let batches = windows.batches(32).shuffle(7, 0).transform(|batch| {
        let tokens: Array2<usize> = batch.take("tokens")?;
        batch.insert("inputs", tokens.slice(s![.., ..-1]).to_owned())?;
        batch.insert("targets", tokens.slice(s![.., 1..]).to_owned())?;
        Ok(())
    });
    let (mut follower, mut right, mut all) = ([0; VOCABULARY], 0, 0);
    for batch in batches {
        let (inputs, targets): (Array2<usize>, Array2<usize>) = batch?.take_pair()?;
        for (&input, &target) in inputs.iter().zip(&targets) {
            right += usize::from(std::mem::replace(&mut follower[input], target) == target);
            all += 1;
        }
    }
    println!("remembering each token's last follower predicts {right} of {all}");
    Ok(())
}
