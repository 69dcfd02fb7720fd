use super::*;

fn filter(blocked: &[&str], allowed: &[&str]) -> Filter {
    let owned =
        |entries: &[&str]| entries.iter().map(|entry| entry.to_string()).collect::<Vec<_>>();
    Filter::new(&owned(blocked), &owned(allowed))
}

const ENTRIES: [&str; 20] = [
    "raping",
    "バカ",
    "scheiße",
    "看著",
    "笨蛋",
    "賭場",
    "发财",
    "junk",
    "scam",
    "hell",
    "boss",
    "god",
    "carpet",
    "free gold",
    "42",
    "13800138000",
    "c++",
    "🖕",
    "đụ",
    "дурак",
];

#[test]
fn disguises_are_seen_through() {
    let filter = filter(&ENTRIES, &[]);
    let texts = [
        "JUNK",
        "ｊｕｎｋ",
        "是junk吧",
        "junk!",
        "junk's",
        "junk99",
        "ju\u{200B}n\u{AD}k",
        "j u n k",
        "j.u.n.k",
        "ju_nk",
        "ju nk",
        "a j u n k",
        "juuuunk",
        "sccam",
        "carpett",
        "ju'nk",
        "u r a j u n k",
        "junk™",
        "是笨，蛋啊",
        "笨丶蛋",
        "ﾊﾞｶ",
        "SCHEISSE",
        "看着",
        "junkk",
        "jjuunnkk",
        "bosssss",
        "b o s s",
        "this scam",
        "scam man",
        "goooood",
        "𝐣𝐮𝐧𝐤",
        "ⓙⓤⓝⓚ",
        "🅹🆄🅽🅺",
        "ᴊᴜɴᴋ",
        "ѕсаm",
        "ЅСАМ",
        "jünk",
        "j̶u̶n̶k̶",
        "sc4m",
        "$c@m",
        "b0ss!",
        "he11",
        "heIl",
        "你个笨 蛋",
        "笨*蛋啊",
        "笨，蛋",
        "笨笨蛋蛋",
        "笨😀蛋",
        "去赌场",
        "發財了",
        "FREE  GOLD",
        "freegold",
        "it is 42.",
        "４２",
        "138 0013 8000",
        "I like C++",
        "ok🖕🏻",
        "Đụ",
        "ДУРАК",
        "дypaк",
    ];
    let missed: Vec<_> = texts.into_iter().filter(|text| !filter.blocks(text)).collect();
    assert!(missed.is_empty(), "{missed:?}");
}

#[test]
fn innocent_texts_pass() {
    let filter = filter(&ENTRIES, &[]);
    let texts = [
        "",
        "junket",
        "hello shell",
        "he'll come",
        "it's cam",
        "this camera",
        "bos",
        "good",
        "my car pet",
        "a g o d d e s s",
        "Galaxy B055",
        "I am free. Gold is not",
        "10:42",
        "他太笨…蛋糕呢",
        "rapping",
        "8055",
        "420",
        "142",
        "4.2",
        "3.42",
        "42.5",
        "4 2",
        "442",
        "42nd",
        "carefree golden",
        "plan c",
        "du",
        "他很笨，蛋糕都烤糊了",
        "笨",
        "ok👍",
    ];
    let stopped: Vec<_> = texts.into_iter().filter(|text| filter.blocks(text)).collect();
    assert!(stopped.is_empty(), "{stopped:?}");
}

#[test]
fn an_allowed_phrase_excuses_only_what_is_inside_it() {
    let filter = filter(&["junk", "笨蛋"], &["junk food", "小笨蛋"]);
    assert!(!filter.blocks("I love JUNK food"));
    assert!(!filter.blocks("我的小笨蛋"));
    assert!(filter.blocks("junk food is junk"));
    assert!(filter.blocks("小笨蛋和大笨蛋"));
}

#[test]
fn a_shorter_entry_does_not_hide_a_longer_one() {
    assert!(filter(&["sca", "scam"], &[]).blocks("a scam"));
    assert!(filter(&["bos", "boss"], &[]).blocks("the boss"));
}

fn any_text(rng: &mut fastrand::Rng, most: usize) -> String {
    let tricky: Vec<char> = "aabIl10$!|'., \u{200B}\u{301}笨蛋ß㈱ﬁ한😀".chars().collect();
    (0..rng.usize(1..most))
        .map(|_| {
            if rng.u8(..8) == 0 {
                rng.char(..'\u{3000}')
            } else {
                tricky[rng.usize(..tricky.len())]
            }
        })
        .collect()
}

#[test]
fn any_visible_entry_blocks_itself_unless_it_is_also_allowed() {
    for seed in 0..2_000 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let entry = any_text(&mut rng, 8);
        let is_visible = !Reading::new(&entry, Lens::Symbols).units.is_empty();
        assert_eq!(filter(&[&entry], &[]).blocks(&entry), is_visible, "{entry:?}");
        assert!(!filter(&[&entry], &[&entry]).blocks(&any_text(&mut rng, 60)), "{entry:?}");
    }
}

#[test]
fn invisible_characters_and_width_change_nothing() {
    for seed in 0..1_000 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let filter = filter(&["ab", "lo", "蛋"], &[]);
        let text: String = (0..rng.usize(..9))
            .map(|_| rng.choice(['a', 'b', 'l', 'o', ' ', '.', '蛋']).unwrap())
            .collect();
        let widen = |character: char| {
            if character.is_ascii_graphic() {
                char::from_u32(character as u32 + 0xFEE0).unwrap()
            } else {
                character
            }
        };
        let disguised: String =
            text.chars().flat_map(|character| [widen(character), '\u{2060}']).collect();
        assert_eq!(filter.blocks(&text), filter.blocks(&disguised), "{text:?}");
    }
}
