use fastrand::Rng;
use renderonce_catalog::Reader;
use serde_json::json;

use crate::support::{grouped_by, lines, source};

const CELLS: [&str; 18] = [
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
];

fn pick<'a>(random: &mut Rng, from: &[&'a str]) -> &'a str {
    from[random.usize(..from.len())]
}

fn column(random: &mut Rng) -> String {
    [
        pick(random, &["a", "B", "row['a']", "parent.b"]),
        pick(random, &["", "", " | number", " | money"]),
        pick(
            random,
            &["", " | optional", " | default('x')", " | default('')"],
        ),
    ]
    .concat()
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
    for seed in 0..400 {
        let random = &mut Rng::with_seed(seed);
        let (file, tidy) = (file(random), random.bool());
        let (value, group) = (column(random), column(random));
        let filter =
            column(random) + pick(random, &["", " == 'x'", " != 'x'", " == ''", " != '7'"]);
        let sentence = format!(
            "\"é\\ {{{{ {} }}}}\t{{{{ {} }}}}",
            column(random),
            column(random)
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
    assert!(valid > 300, "only {valid} rows had an item to compare");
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
