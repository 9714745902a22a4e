//! Supervised fine-tuning, from a file of chats to resumed batches.
#![cfg(feature = "parquet")]

use ndbatch::ndarray::{Array1, Array2};
use ndbatch::{Dataset, Tokenizer};

#[test]
fn chats_are_packed_with_their_labels_and_resume_on_two_ranks()
-> Result<(), Box<dyn std::error::Error>> {
    const ROW: usize = 64;
    const IGNORED: i64 = -100;

    let folder = tempfile::tempdir()?;
    let chat = |n: usize| {
        let turns = [("user", format!("Say {n} times a.")), ("assistant", "a".repeat(n))];
        let messages =
            turns.map(|(role, content)| serde_json::json!({"role": role, "content": content}));
        format!("{}\n", serde_json::json!({"messages": messages}))
    };
    std::fs::write(folder.path().join("chats.jsonl"), String::from_iter((1..=80).map(chat)))?;
    Dataset::open(folder.path().join("chats.jsonl"))?.save(folder.path().join("chats.parquet"))?;

    let chats = Dataset::open(folder.path().join("chats.parquet"))?;
    let tokenizer = Tokenizer::characters(&chats, "messages")?.without_special_tokens();
    let encoded = chats.map(["messages"], move |sample, out| {
        let (mut ids, mut labels) = (Vec::new(), Vec::new());
        for turn in sample.json("messages")?.as_array().ok_or("expected a list of turns")? {
            let [role, content] = ["role", "content"].map(|key| turn[key].as_str().unwrap_or(""));
            for (text, is_learnt) in
                [(format!("{role}:"), false), (content.to_owned(), role == "assistant")]
            {
                let more = tokenizer.encode(&text)?;
                labels
                    .extend(more.iter().map(|&id| if is_learnt { i64::from(id) } else { IGNORED }));
                ids.extend(more);
            }
        }
        out.value("length", ids.len() as u32);
        out.sequence("ids", Array1::from(ids));
        out.sequence("labels", Array1::from(labels));
        Ok(())
    })?;
    let short =
        encoded.materialize()?.filter::<u32>("length", |length| length[0] as usize <= ROW)?;
    let rows = short.pad("labels", IGNORED as f64)?.pack_fields(["ids", "labels"], ROW)?;

    let labels: Array2<i64> = rows.array("labels")?;
    assert_eq!(labels.iter().filter(|&&label| label != IGNORED).count(), (1..=34).sum::<usize>());

    let mut alone = rows.batches(4).shuffle(7, 0);
    let checkpoint = alone.next().unwrap()?.checkpoint();
    let mut resumed = Vec::new();
    for rank in 0..2 {
        let mut batches = rows.batches(2).shuffle(7, 0).shard(rank, 2).resume(&checkpoint);
        resumed.extend_from_slice(batches.next().unwrap()?.indices());
    }
    assert_eq!(resumed, alone.next().unwrap()?.indices());
    Ok(())
}
