use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::RngSeed;
use renderonce_keys::{Cut, canonical, canonical_of_text, job_key, parse_json};
use serde_json::json;

use crate::{Row, keys};

const SIZE: usize = 8;

fn row(id: String) -> Row {
    let item = json!({"input": {"title": id}});
    (id, item)
}

/// Rows with distinct ids, in id order.
fn rows() -> impl Strategy<Value = Vec<Row>> {
    prop::collection::btree_set("[a-cé0-9]{1,5}", 1..150)
        .prop_map(|ids| ids.into_iter().map(row).collect())
}

fn with_shuffled<T: Clone + std::fmt::Debug>(
    list: impl Strategy<Value = Vec<T>>,
) -> impl Strategy<Value = (Vec<T>, Vec<T>)> {
    list.prop_flat_map(|list| (Just(list.clone()), Just(list).prop_shuffle()))
}

fn cut() -> impl Strategy<Value = Cut> {
    prop_oneof![Just(Cut::Fixed), Just(Cut::Stable)]
}

/// JSON as programs write it, with names that are spelt in two ways, and now and then a fault.
fn json_text() -> impl Strategy<Value = String> {
    const STRING: &str = r#""(a|b|é|😀|,|\]|\\u0061|\\"|\\n| ){0,2}""#;
    let number = r"-?(0|[1-9][0-9]{0,20})(\.[0-9]{1,3})?([eE]-?[0-9]{1,2})?";
    prop_oneof![STRING, number, "true|null"].prop_recursive(4, 40, 5, |value| {
        let member = (STRING, value.clone()).prop_map(|(name, value)| format!("{name} :\t{value}"));
        prop_oneof![
            prop::collection::vec(value, 0..5).prop_map(|it| format!("[{} ]", it.join(","))),
            prop::collection::vec(member, 0..5)
                .prop_map(|it| format!(" {{{}}}", it.join("\r\n, "))),
        ]
    })
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 64,
        rng_seed: RngSeed::Fixed(26),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn the_order_of_rows_changes_no_key((rows, shuffled) in with_shuffled(rows()), cut in cut()) {
        prop_assert_eq!(keys(&rows, cut, SIZE), keys(&shuffled, cut, SIZE));
    }

    #[test]
    fn the_order_of_members_changes_no_key(
        (members, shuffled) in with_shuffled(
            prop::collection::btree_map(".{0,4}", any::<i64>(), 0..8).prop_map(Vec::from_iter)
        )
    ) {
        let key = |members: &[(String, i64)]| {
            let members: Vec<_> = members.iter().map(|(k, v)| format!("{}:{v}", json!(k))).collect();
            job_key("n", &parse_json(&format!("{{{}}}", members.join(","))).unwrap()).unwrap()
        };
        prop_assert_eq!(key(&members), key(&shuffled));
    }

    #[test]
    fn text_is_made_canonical_as_its_value_is(texts in prop::collection::vec(json_text(), 20)) {
        for text in texts {
            let by_value = parse_json(&text).and_then(|value| canonical(&value));
            prop_assert_eq!(canonical_of_text(&text), by_value);
        }
    }

    #[test]
    fn an_edit_changes_one_key(mut rows in rows(), at: Index, cut in cut()) {
        let before = keys(&rows, cut, SIZE);
        at.get_mut(&mut rows).1["input"]["title"] = "Edited".into();
        let after = keys(&rows, cut, SIZE);
        prop_assert_eq!(before.len(), after.len());
        prop_assert_eq!(before.iter().zip(&after).filter(|(a, b)| a != b).count(), 1);
    }

    #[test]
    fn a_stable_cut_keeps_an_insert_to_its_neighbourhood(rows in rows(), at: Index) {
        let at = at.index(rows.len());
        let mut without = rows.clone();
        without.remove(at);
        let before = keys(&without, Cut::Stable, SIZE);
        let mut start = 0;
        for chunk in keys(&rows, Cut::Stable, SIZE) {
            let end = start + chunk.0;
            prop_assert!(chunk.0 <= SIZE);
            let is_near = start <= at + SIZE && at <= end + SIZE;
            prop_assert!(is_near || before.contains(&chunk), "{start}..{end} moved by {at}");
            start = end;
        }
    }

    #[test]
    fn a_float_reads_back_as_itself(float in prop::num::f64::NORMAL | prop::num::f64::SUBNORMAL) {
        let text = canonical(&json!(float)).unwrap();
        prop_assert_eq!(text.parse::<f64>().unwrap(), float);
    }
}
