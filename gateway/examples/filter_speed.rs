//! Times the word filter on a JSON Lines file of `{"text"}`:
//! `cargo run --release --example filter_speed -- CORPUS [ENTRIES]`
//!
//! The list is made of the corpus's own characters, so that the search meets many near misses.

use std::hint::black_box;
use std::time::Instant;

use ovation_gateway::filter::{Filter, parse_list};

#[derive(serde::Deserialize)]
struct Line {
    text: String,
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut arguments = std::env::args().skip(1);
    let corpus = std::fs::read_to_string(arguments.next().ok_or("give a corpus file")?)?;
    let entries = arguments.next().map_or(Ok(65_000), |entries| entries.parse())?;
    let lines: Vec<Line> =
        serde_json::Deserializer::from_str(&corpus).into_iter().collect::<Result<_, _>>()?;

    let letters =
        lines.iter().flat_map(|line| line.text.chars()).filter(|letter| letter.is_alphabetic());
    let (latin, other): (Vec<char>, Vec<char>) = letters.partition(char::is_ascii);
    let (mut rng, mut file) = (fastrand::Rng::with_seed(1), String::new());
    for index in 0..entries {
        let (alphabet, length) =
            if index % 3 == 0 { (&latin, rng.usize(5..12)) } else { (&other, rng.usize(3..8)) };
        file.extend((0..length).filter_map(|_| rng.choice(alphabet)).chain([&'\n']));
    }

    let started = Instant::now();
    let list = parse_list(file.as_bytes())?;
    let filter = Filter::new(&list, &[]);
    println!("{} entries loaded in {:.0?}", list.len(), started.elapsed());
    let blocked = lines.iter().filter(|line| filter.blocks(&line.text)).count();
    let time = |line: &Line| {
        let started = Instant::now();
        black_box(filter.blocks(black_box(&line.text)));
        started.elapsed()
    };
    let mut times: Vec<_> = lines.iter().map(time).collect();
    times.sort();
    let [p50, p99, max] =
        [0.5, 0.99, 1.0].map(|quantile| times[((times.len() - 1) as f64 * quantile) as usize]);
    println!(
        "{} texts, {blocked} blocked: p50 {p50:.2?}, p99 {p99:.2?}, max {max:.2?}",
        lines.len()
    );
    Ok(())
}
