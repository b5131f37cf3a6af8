use fastrand::Rng;
use renderonce_catalog::Reader;
use serde_json::json;

use crate::support::{grouped_by, lines, source};

const CELLS: [&str; 27] = [
    "",
    " ",
    "x",
    " x ",
    "19,90",
    "1.234",
    "-0.005",
    "7",
    "1e16",
    "€ 5",
    "#N/A",
    "4.00638E+12",
    "a\"b\\c",
    "e\u{301}\u{A0}\r\nz",
    "\u{1}",
    "{{ a }}",
    "99999999999999999999",
    "😀",
    "0",
    "No",
    "7.0",
    ", ß İ|Σ ,",
    "<P>One &amp; t<b>wo</b></p> three",
    "x &amp; &lt;y&gt;",
    "https://a.test/w,h/1.jpg, https://a.test/2.jpg",
    "<br>",
    "S/ 9",
];

fn pick<'a>(random: &mut Rng, from: &[&'a str]) -> &'a str {
    from[random.usize(..from.len())]
}

fn column(random: &mut Rng) -> String {
    const FILTERS: [&str; 17] = [
        "number",
        "money",
        "optional",
        "default('x')",
        "default('')",
        "default(b)",
        "default(0)",
        "upper",
        "lower",
        "striptags",
        "truncate(6)",
        "split | first",
        "split('|') | last",
        "split(' &amp; ') | first",
        "urls | first",
        "first_url",
        "first_price",
    ];
    let mut column = pick(random, &["a", "B", "row['a']", "parent.b"]).to_owned();
    for _ in 0..random.u8(..3) {
        column = format!("{column} | {}", pick(random, &FILTERS));
    }
    column
}

fn expression(random: &mut Rng, depth: u8) -> String {
    let form = if depth == 0 { 0 } else { random.u8(..10) };
    let mut inner = || expression(random, depth - 1);
    match form {
        ..3 => column(random),
        3 => format!("(not {})", inner()),
        4 => format!("({} and {})", inner(), inner()),
        5 => format!("({} or {})", inner(), inner()),
        6 => format!("({} if {} else {})", inner(), inner(), inner()),
        7 => format!("({} if {} is not none)", inner(), inner()),
        8 => format!("({} in ['x', '7'])", inner()),
        _ => {
            let (left, other) = (inner(), inner());
            let operator = pick(random, &["==", "!=", "<", "<=", ">", ">=", "in"]);
            let right = pick(
                random,
                &["'x'", "''", "'7'", "7", "19.9", "'x &amp; <y>'", &other],
            );
            format!("({left} {operator} {right})")
        }
    }
}

fn file(random: &mut Rng) -> String {
    let is_json = random.u8(..4) == 0;
    let mut file = String::from(if is_json { "" } else { "sku,family,a,b\n" });
    for row in 0..30 {
        let (family, a, b) = (random.u8(..12), pick(random, &CELLS), pick(random, &CELLS));
        file += &match is_json {
            true => format!(
                "{}\n",
                json!({"sku": row, "family": family, "a": a, "b": if random.bool() { json!(b) } else { json!(1.234) }})
            ),
            false => format!(
                "{row},{family},\"{}\",\"{}\"{}\n",
                a.replace('"', "\"\""),
                b.replace('"', "\"\""),
                if family == 0 { ",extra" } else { "" }
            ),
        };
    }
    file
}

/// A condition that always holds changes nothing but the path: it takes a template to MiniJinja.
#[test]
fn short_cuts_give_what_the_general_path_gives() {
    let mut valid = 0;
    for seed in 0..800 {
        let random = &mut Rng::with_seed(seed);
        let (file, tidy) = (file(random), random.bool());
        // One template is of any form, since a row that any of them refuses shows nothing of the rest.
        let mut texts = ["sku"; 5].map(str::to_owned);
        texts[random.usize(..5)] = expression(random, 2);
        let [value, group, filter, test, word] = texts;
        let sentence = format!(
            "\"é\\ {{% if {test} %}}{{{{ {word} }}}}{{% else %}}\t{{{{ sku }}}}{{% endif %}}"
        );
        let read = |is_general: bool| {
            let expression = |text: &str| {
                if is_general {
                    format!("({text}) if true")
                } else {
                    text.to_owned()
                }
            };
            let sentence = if is_general {
                format!("{{% if true %}}{sentence}{{% endif %}}")
            } else {
                sentence.clone()
            };
            let item =
                json!({"value": format!("{{{{ {} }}}}", expression(&value)), "sentence": sentence});
            let source =
                source(json!({"parent": "family", "tidy": tidy, "where": expression(&filter)}));
            let catalog = Reader::new(
                ".".as_ref(),
                &source,
                &item,
                grouped_by(&expression(&group)),
            )
            .unwrap()
            .read_bytes(file.as_bytes())
            .unwrap();
            let groups: Vec<String> = (0..catalog.len())
                .map(|row| catalog.row(row).group().to_owned())
                .collect();
            (lines(&catalog), groups, catalog.by_id().len())
        };
        let short = read(false);
        assert_eq!(short, read(true), "seed {seed}");
        valid += short.2;
    }
    assert!(valid > 8000, "only {valid} rows had an item to compare");
}

/// A name that `set` has bound is the row's own, so through it nothing is shared.
#[test]
fn what_a_family_shares_is_what_each_row_would_find() {
    let mut valid = 0;
    for seed in 0..300 {
        let random = &mut Rng::with_seed(seed);
        let mut file = String::from("sku,family,a,b\n");
        // One or two odd cells leave some families sound.
        let cells = ["S", "M", "", "7", pick(random, &CELLS)];
        for row in 0..40 {
            let [a, b] = [5, 4].map(|choices| pick(random, &cells[..choices]).replace('"', "\"\""));
            let extra = if random.u8(..60) == 0 { ",extra" } else { "" };
            file += &format!("{row},{},\"{a}\",\"{b}\"{extra}\n", random.u8(..3));
        }
        let expression = pick(
            random,
            &[
                "ROWS | map(attribute='a') | select | unique | join(', ')",
                "ROWS | map(attribute='b') | select('eq', 'none') | join | optional",
                "ROWS | map(attribute='a') | select | map('lower') | sort | join(parent.b)",
                "ROWS | selectattr('b', 'eq', b) | map(attribute='sku') | join",
                "(ROWS | selectattr('b') | last).a",
                "(ROWS | last)['a' if b else 'b']",
                "b in ROWS | map(attribute='a')",
                "ROWS | length > 13",
                "(ROWS[1:] | first).b ~ sku",
            ],
        );
        let read = |rows: &str| {
            let expression = expression.replace("ROWS", rows);
            let item = format!("{{% set own = children %}}{{{{ sku }}}}: {{{{ {expression} }}}}");
            crate::support::read(json!({"parent": "family"}), item, &file).unwrap()
        };
        let shared = read("children");
        assert_eq!(lines(&shared), lines(&read("own")), "seed {seed}");
        valid += shared.by_id().len();
    }
    assert!(valid > 3000, "only {valid} rows had an item to compare");
}
