//! Frozen. If one of these fails, the change would bill every user again: undo it, or the upgrade.

use crate::support::assert_cells;

fn assert_filter(template: &str, cases: &[(&str, &str)]) {
    assert_cells(
        &cases
            .iter()
            .map(|&(cell, expected)| (template, cell, expected))
            .collect::<Vec<_>>(),
    );
}

#[test]
fn number() {
    assert_filter(
        "{{ x | number }}",
        &[
            ("19.90", "19.9"),
            ("19,90", "19.9"),
            ("1,234.50", "1234.5"),
            ("1.234,50", "1234.5"),
            ("49,00 EUR", "49"),
            ("1 234,5 kr", "1234.5"),
            ("CHF 1'234.50", "1234.5"),
            ("₹12,34,567", "1234567"),
            ("1.234.567", "1234567"),
            ("-$5", "-5"),
            ("$-5", "-5"),
            ("($5.50)", "-5.5"),
            ("5-", "-5"),
            ("−5", "-5"),
            ("49,-", "49"),
            ("+.5", "0.5"),
            ("0.125", "0.125"),
            ("1234.567", "1234.567"),
            ("007", "7"),
            ("-0.0", "0"),
            ("1.5e-5", "1.5e-05"),
            ("7E+00", "7"),
            ("１９．９", "19.9"),
            ("9007199254740993", "9007199254740993"),
            ("1,234", "! ambiguous"),
            ("1.234", "! ambiguous"),
        ],
    );
    for cell in [
        "NaN", "inf", "15%", "5 MIO", "12 kg", "10-20", "1,23,4", "1.2.3", "--5", "1 2", "from 5",
        "1e999",
    ] {
        assert_filter("{{ x | number }}", &[(cell, "! not a number")]);
    }
    assert_filter(
        "{{ x | number(decimal=',') }}",
        &[
            ("1,234", "1.234"),
            ("1.234", "1234"),
            ("19.90", "! not a number"),
        ],
    );
    assert_filter(
        "{{ x | number(decimal='.') }}",
        &[
            ("1,234", "1234"),
            ("1.234", "1.234"),
            ("19,90", "! not a number"),
        ],
    );
}

#[test]
fn money() {
    assert_filter(
        "{{ x | money(decimal='.') }}",
        &[
            ("19.9", r#""19.90""#),
            ("1,234", r#""1234.00""#),
            ("2.675", r#""2.68""#),
            ("99.995", r#""100.00""#),
            ("-0.004", r#""0.00""#),
            ("-0.005", r#""-0.01""#),
            ("0", r#""0.00""#),
        ],
    );
    assert_filter(
        "{{ (x | number * 0.8) | money }}",
        &[("19,90 €", r#""15.92""#)],
    );
}

#[test]
fn date() {
    let spellings = [
        "2026-11-27",
        "2026/11/27",
        "20261127",
        "27.11.2026",
        "11/27/2026",
        "27 Nov 2026",
        "27-NOV-2026",
        "November 27th, 2026",
        "Fri, 27 Nov 2026 23:00:00 GMT",
        "2026-11-27T23:30:00-08:00",
        "11/27/2026 9:05 PM",
        "2026年11月27日",
        "11/27/26",
    ];
    assert_filter(
        "{{ x | date }}",
        &spellings.map(|cell| (cell, r#""2026-11-27""#)),
    );
    assert_filter(
        "{{ x | date }}",
        &[
            ("03/03/2026", r#""2026-03-03""#),
            ("2024-02-29", r#""2024-02-29""#),
            ("01/02/2026", "! ambiguous"),
            ("27/11/26", "! ambiguous"),
            ("2026-02-29", "! not a date"),
            ("soon", "! not a date"),
            ("46022", "! count of days"),
            ("2026-11-27T00:00Z/2026-11-30T00:00Z", "! not a date"),
        ],
    );
    assert_cells(&[
        ("{{ x | date(order='dmy') }}", "01/02/26", r#""2026-02-01""#),
        ("{{ x | date(order='mdy') }}", "01/02/99", r#""1999-01-02""#),
        ("{{ x | date(order='ymd') }}", "01/02/03", r#""2001-02-03""#),
        (
            "{{ x | date(order='dmy') }}",
            "2026-01-02",
            r#""2026-01-02""#,
        ),
        ("{{ x | date(order='dmy') }}", "11/27/2026", "! not a date"),
        (
            "{{ x | date(format='%-d %B %Y, %b %d/%m/%y %-m%%') }}",
            "2026-01-02",
            r#""2 January 2026, Jan 02/01/26 1%""#,
        ),
    ]);
}

#[test]
fn bool_and_split() {
    assert_filter(
        "{{ x | bool }}",
        &[
            ("TRUE", "true"),
            ("yes", "true"),
            ("1", "true"),
            ("False", "false"),
            ("n", "false"),
            ("0", "false"),
            ("2", "! neither"),
        ],
    );
    assert_cells(&[
        ("{{ x | split }}", "a b, c,,d ,", r#"["a b","c","d"]"#),
        ("{{ x | split('>') }}", "a > b", r#"["a","b"]"#),
    ]);
}

#[test]
fn striptags() {
    assert_filter(
        "{{ x | striptags }}",
        &[
            ("<p>One</p><P>T<b>w</b>o<br/>3\n 4</p>", r#""One Two 3 4""#),
            (
                "a<!-- <b> --><STYLE>p{}</style><script>1<2</script>b",
                r#""a b""#,
            ),
            ("<a title=\"a>b\">it's</a> 1 < 2 <3", r#""it's 1 < 2 <3""#),
            (
                "&lt;b&gt; caf&eacute;&nbsp;&#8364;&#x41; R&D &amp;amp; &trade;",
                r#""<b> café €A R&D &amp; ™""#,
            ),
            ("cut <a href=", r#""cut""#),
            ("<p>Size S<M and more", r#""Size S<M and more""#),
        ],
    );
}

#[test]
fn truncate() {
    assert_cells(&[
        ("{{ x | truncate(10) }}", "één twee 3", r#""één twee 3""#),
        ("{{ x | truncate(10) }}", "één twee drie", r#""één twee…""#),
        ("{{ x | truncate(8) }}", "één twee drie", r#""één…""#),
        ("{{ x | truncate(4) }}", "abcdefgh", r#""abc…""#),
        (
            "{{ x | truncate(length=8, end='..', killwords=true) }}",
            "één twee drie",
            r#""één tw..""#,
        ),
        ("{{ x | truncate(1) }}", "abc", "! needs a length"),
    ]);
}

#[test]
fn numbers_and_booleans_in_sentences() {
    assert_cells(&[
        (
            "{{ x | number }} {{ x | number * 10 }} {{ 1e16 }} {{ 0.00001 }} {{ 0.1 + 0.2 }} {{ true }}",
            "19.90",
            r#""19.9 199.0 1e+16 1e-05 0.3 true""#,
        ),
        (
            "{{ [1e16, false] | join(' ') ~ 1e-5 ~ 1e16 | string ~ 1e16 | upper }}",
            "",
            r#""1e+16 false1e-051e+161E+16""#,
        ),
        ("a {{ [x] }}", "b", "! join"),
    ]);
}

#[test]
fn minijinja_filters_and_operators() {
    assert_cells(&[
        (
            "{{ [x | upper, x | lower, x | title, x | capitalize] }}",
            "größe o'neil x-RAY",
            r#"["GRÖSSE O'NEIL X-RAY","größe o'neil x-ray","Größe O'neil X-Ray","Größe o'neil x-ray"]"#,
        ),
        (
            "{{ [x | replace('a', 1), x | trim('a'), x | length, x | count, x | first, x | last, x | reverse, x[1:], x[-1]] }}",
            "aéb",
            r#"["1éb","éb",3,3,"a","b","béa","éb","b"]"#,
        ),
        (
            "{{ [x | lines, x | list | length] }}",
            "a\nb",
            r#"[["a","b"],3]"#,
        ),
        (
            "{{ [x | round, x | round(1), x | abs, x | int, x | float, 2.5 | round, 3 | round, 3 | float] }}",
            "-2,75",
            "[-3.0,-2.8,2.75,-2,-2.75,2.0,3,3.0]",
        ),
        (
            "{{ '%s|%05d|%.2f|%s' | format(x, 42, 2.675, 1.0) }}",
            "a",
            r#""a|00042|2.67|1.0""#,
        ),
        (
            "{{ [x | split | sort, x | split | unique | list, x | split | sort(reverse=true) | first, x | split | max] }}",
            "b,É,a,B,a",
            r#"[["a","a","b","B","É"],["b","É","a"],"É","É"]"#,
        ),
        (
            "{% set n = x | split(';') | map('number') | list %}{{ n | min }} {{ n | max }} {{ n | sum }} {{ n | reject('odd') | join }} {{ n | batch(2) | length }}",
            "9;10;1",
            r#""1 10 20 10 2""#,
        ),
        (
            "{{ [{'a': 1}, {'a': 2}] | selectattr('a', 'gt', 1) | list + [{'a': 0}] | rejectattr('a') | list }}",
            "",
            r#"[{"a":2},{"a":0}]"#,
        ),
        (
            "{{ [dict(b=1, a=2) | dictsort, {'b': 1, 'a': 2} | items | list, range(3) | list] }}",
            "",
            r#"[[["a",2],["b",1]],[["a",2],["b",1]],[0,1,2]]"#,
        ),
        (
            "{{ [7 / 2, 6 / 2, -7 // 2, -7 % 2, 2 ** 10, 1 - 2 - 3, 1 - (2 - 3), '-' * 2] }}",
            "",
            r#"[3.5,3.0,-4,1,1024,-4,2,"--"]"#,
        ),
        (
            "{{ [x is string, x is number, x is even, x is divisibleby(3), x is startingwith('1'), x is not endingwith('2'), x is in(['12'])] }}",
            "12",
            "[true,false,true,true,true,false,true]",
        ),
    ]);
}
