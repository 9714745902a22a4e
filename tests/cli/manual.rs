//! The commands that the manual shows.
#![cfg(all(unix, feature = "image"))]

use std::fs;

use crate::images::with_photos;
use crate::run::{has, weights};

/// Today's pages, or those in the folder that `NDBATCH_MANUAL` names.
fn pages() -> impl Iterator<Item = String> {
    let root = std::env::var("NDBATCH_MANUAL").unwrap_or(env!("CARGO_MANIFEST_DIR").to_owned());
    let read = move |page| fs::read_to_string(format!("{root}/{page}")).ok();
    ["README.md", "docs/tutorial.md", "docs/cli.md"].into_iter().filter_map(read)
}

#[test]
fn every_command_runs_and_prints_what_is_shown() {
    let scratch = with_photos();
    let data = concat!(env!("CARGO_MANIFEST_DIR"), "/data");
    std::os::unix::fs::symlink(data, scratch.path("data")).unwrap();
    fs::create_dir(scratch.path("docs")).unwrap();
    scratch.write("iris.csv", "length,width,species\n5.1,3.5,setosa\n6.3,3.3,virginica\n");
    scratch.save("model.safetensors", weights());

    let mut count = 0;
    for page in pages() {
        for line in page.lines().filter_map(|line| line.strip_prefix("ndbatch ")) {
            scratch.run(line.split('#').next().unwrap(), 0);
            count += 1;
        }
        for session in page.split("$ ndbatch ").skip(1) {
            let (line, shown) = session.split_once('\n').unwrap();
            let shown = shown.split("...").next().unwrap();
            let squeezed = Vec::from_iter(shown.split(' ').filter(|it| !it.is_empty())).join(" ");
            has(&scratch.ok(line), &[&squeezed]);
            count += 1;
        }
    }
    assert!(count >= 15, "{count}");
}

#[test]
fn the_manual_has_no_dead_link_and_no_hidden_line() {
    let root = std::path::Path::new(env!("CARGO_MANIFEST_DIR"));
    let folders = ["", "docs", "docs/contributing"].map(|it| fs::read_dir(root.join(it)).unwrap());
    let files = folders.into_iter().flatten().map(|entry| entry.unwrap().path());
    for page in files.filter(|path| path.extension().is_some_and(|it| it == "md")) {
        let text = fs::read_to_string(&page).unwrap();
        for code in text.split("```rust").skip(1).map(|it| it.split("```").next().unwrap()) {
            assert!(!code.lines().any(|it| it.trim().starts_with("# ")), "{}", page.display());
        }
        let links = text.split("](").skip(1).map(|it| it.split(')').next().unwrap());
        for link in links.filter(|it| !it.starts_with("https:")) {
            let (name, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target = if name.is_empty() { page.clone() } else { page.with_file_name(name) };
            let has_heading = || {
                let slug = |line: &str| line.to_lowercase().replace(' ', "-").replace(',', "");
                let text = fs::read_to_string(&target).unwrap();
                text.lines().any(|line| slug(line).ends_with(&format!("#-{anchor}")))
            };
            assert!(
                target.exists() && (anchor.is_empty() || has_heading()),
                "{link} in {}",
                page.display()
            );
        }
    }
}
