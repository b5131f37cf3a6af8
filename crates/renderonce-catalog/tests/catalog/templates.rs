use renderonce_catalog::Reader;
use serde_json::json;

use crate::support::{assert_cells, assert_refused, read, source};

#[test]
fn one_expression_keeps_its_type_and_cells_are_never_code() {
    assert_cells(&[
        ("{{ x }}", "5", r#""5""#),
        ("{{ x | number }}", "5", "5"),
        ("{{ x | number }}\n", "5", "5"),
        (" {{ x | number }}", "5", r#"" 5""#),
        ("{{ x }}", "{{ 1 + 1 }}", r#""{{ 1 + 1 }}""#),
        ("<{{ x | upper }}>", "{% a&b %}", r#""<{% A&B %}>""#),
        (
            "a\r\n{% raw %}{{ \"\\ }}{% endraw %}{# no #}\n",
            "",
            r#""a\n{{ \"\\ }}""#,
        ),
        (
            "{{ {'b': x, 'a': [1, 2.50, none], 'c': blank | optional} }}",
            "é",
            r#"{"a":[1,2.5,null],"b":"é"}"#,
        ),
        ("", "", r#""""#),
    ]);
}

#[test]
fn a_blank_passes_through_filters_to_default_or_optional() {
    assert_cells(&[
        ("{{ blank | upper | number | round | default(0) }}", "", "0"),
        (
            "{{ blank | split | first | default('none') }}",
            "",
            r#""none""#,
        ),
        ("{{ blank | default(x) }}", "y", r#""y""#),
        ("{{ blank or x }}", "y", r#""y""#),
        ("{{ blank | default(none) }}", "", "null"),
        ("{{ blank | default('') | length }}", "", "0"),
        ("{{ x | number | default(9) }}", "0", "0"),
        (
            "{{ x | striptags | default('none') }}",
            "<p> </p>",
            r#""none""#,
        ),
        ("a{{ blank | optional }}b{{ '!' if blank }}", "", r#""ab""#),
        ("{{ 1 if blank else 2 }}", "", "2"),
        (
            "{{ [blank == '', blank == blank, blank != 'a', blank in ['a'], blank is defined] }}",
            "",
            "[true,false,true,false,false]",
        ),
        ("{{ [x, blank] | select | join('+') }}", "a", r#""a""#),
    ]);
}

#[test]
fn any_other_use_of_a_blank_makes_the_row_invalid() {
    let templates = [
        "{{ blank }}",
        "a {{ blank }}",
        "{{ blank | upper }}",
        "{{ blank | default(blank) }}",
        "{{ 'a' ~ blank }}",
        "{{ blank + 1 }}",
        "{{ blank > 0 }}",
        "{{ blank[:2] }}",
        "{{ [blank] }}",
        "{{ {'a': blank} }}",
        "{{ 'a' in blank }}",
        "{{ ['a', blank] | join }}",
        "{{ [blank] | map('upper') | list }}",
        "{{ 'a' | replace('a', blank) }}",
        "{{ '%s' | format(blank) }}",
        "{{ blank is startingwith('a') }}",
        "{% for a in blank | split %}{% endfor %}",
    ];
    assert_cells(&templates.map(|template| (template, "", "! `blank` is blank")));
}

#[test]
fn text_against_a_number_is_compared_as_numbers() {
    assert_cells(&[
        (
            "{{ [x > 0, 0 < x, x == 0, x in [0, 1], 0 <= x < 1, x is gt(0)] }}",
            "0,00",
            "[false,false,true,true,true,false]",
        ),
        (
            "{{ x | split | select('>', 9) | list }}",
            "9, 10",
            r#"["10"]"#,
        ),
        (
            "{{ [x < '10', x == '9.0', 'a' < 'b', x not in ['8']] }}",
            "9",
            "[true,false,true,true]",
        ),
        ("{{ x == true }}", "TRUE", "true"),
        ("{{ x > 0 }}", "1,234", "! ambiguous"),
        ("{{ x == 0 }}", "none", "! `| number`"),
        ("{{ x * 2 }}", "5", "! `| number`"),
        ("{{ x + x }}", "5", "! `| number`"),
        ("{{ x + '!' }}", "a", r#""a!""#),
        ("{{ x | split | min }}", "9,10", "! map('number')"),
    ]);
}

#[test]
fn numbers_that_json_cannot_hold_make_the_row_invalid() {
    assert_cells(&[
        ("{{ x | float * 1e308 }}", "10", "! not a finite number"),
        ("{{ x | number * 4 }}", "9223372036854775807", "! 64 bits"),
        (
            "{{ x | number }}",
            "18446744073709551616",
            "! too many digits",
        ),
    ]);
}

#[test]
fn names_that_a_template_binds_are_not_columns() {
    assert_cells(&[
        ("{% set x = x | upper %}{{ x }}", "a", r#""A""#),
        (
            "{% if false %}{% set x = 'b' %}{% endif %}{{ x }}",
            "a",
            r#""a""#,
        ),
        (
            "{% with n = x | number %}{{ n + 1 }}{% endwith %}",
            "1",
            r#""2""#,
        ),
        (
            "{% for k, v in {'a': x} | items %}{{ k }}={{ v }}{% endfor %}",
            "1",
            r#""a=1""#,
        ),
        (
            "{% for p in x | split %}{{ loop.index }}{{ p }}{{ ' & ' if not loop.last }}{% endfor %}",
            "a,b",
            r#""1a & 2b""#,
        ),
        (
            "{% set s %}<{{ x }}>{% endset %}{{ s }}{{ s }}",
            "a",
            r#""<a><a>""#,
        ),
    ]);
}

#[test]
fn a_fault_in_a_template_names_its_setting_before_any_file_is_read() {
    let compile = |settings, item, group: Option<&str>| {
        Reader::new(
            ".".as_ref(),
            &source(settings),
            &item,
            group.map(crate::support::grouped_by).unwrap_or_default(),
        )
    };
    assert_refused(
        compile(json!({}), json!({"input": {"a": ["{{ x"]}}), None),
        &["syntax", "item.input.a[0]"],
    );
    assert_refused(
        compile(json!({}), json!({"a": "{{ x | nubmer }}"}), None),
        &["did you mean `number`"],
    );
    assert_refused(
        compile(json!({}), json!({"a": "{{ x.upper() }}"}), None),
        &["name | upper"],
    );
    assert_refused(
        compile(json!({}), json!({"a": "{{ debug() }}"}), None),
        &["unknown function"],
    );
    assert_refused(
        compile(json!({"where": "{{ x }}"}), json!({}), None),
        &["leave out `{{`", "catalog.where"],
    );
    assert_refused(
        compile(json!({}), json!({}), Some("x +")),
        &["chunks.group_by"],
    );
    assert_refused(
        read(json!({"where": "y"}), 1, "sku\nA"),
        &["no column `y`", "catalog.where"],
    );
}

#[test]
fn arithmetic_gives_what_a_calculator_does() {
    assert_cells(&[
        ("{{ (x | number * 100) | int }}", "19.90", "1990"),
        ("{{ (x | number * 0.75) | money }}", "19.90", r#""14.93""#),
        ("{{ x | number * 0.7 }}", "19.90", "13.93"),
        ("{{ x | number - 99.9 }}", "100.10", "0.2"),
        ("{{ x | number - (0.1 + 0.2) }}", "0.30", "0.0"),
        ("{{ x | number / 0.1 }}", "0.30", "3.0"),
        (
            "{{ x | split(' ') | map('number') | sum }}",
            "0.10 0.20",
            "0.3",
        ),
        (
            "{{ x | number - 1 }}",
            "9007199254740995",
            "9007199254740994",
        ),
        ("{{ 'a' - 1 }}", "", "! two numbers"),
    ]);
}

#[test]
fn text_order_decides_nothing_about_numbers_or_dates() {
    assert_cells(&[
        ("{{ x > '19.90' }}", "n/a", "! `n/a` is not a number"),
        ("{{ x >= '2026-11-01' }}", "31.01.2020", "! `| date`"),
        ("{{ x >= '2026-11-01' }}", "soon", "! `| date`"),
        ("{{ x >= '01/02/2026' }}", "02/01/2020", "! `| date`"),
        ("{{ x | date >= '2026-11-01' }}", "31.01.2020", "false"),
        ("{{ x >= '2026-11' }}", "2026-11-27T09:30:00", "true"),
        (
            "{{ [blank is none, x is none, [blank, x] | reject('none') | list] }}",
            "a",
            r#"[true,false,["a"]]"#,
        ),
    ]);
}

#[test]
fn a_filter_that_is_called_wrongly_says_how() {
    assert_cells(&[
        ("{{ x | number(',') }}", "1,5", "! decimal="),
        ("{{ x | date('dmy') }}", "1.2.2026", "! order="),
        ("{{ x | truncate(10, true) }}", "a", "! killwords="),
        ("{{ '%.2f' | format(x) }}", "1.5", "! `| money`"),
    ]);
}

#[test]
fn our_own_filters_are_known_by_their_names() {
    assert_cells(&[(
        "{{ x | split | select('filter') | list }}",
        "money,mug,upload,upper",
        r#"["money","upload","upper"]"#,
    )]);
    let unknown = read(json!({}), "{{ sku | zzzzqq }}", "sku\nA\n");
    assert_refused(unknown, &["`default`, `optional`", "`money`"]);
}
