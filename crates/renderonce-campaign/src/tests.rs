use std::path::Path;
use std::time::Duration;

use super::{Campaign, OnEdit, Target};

const FORMAT: &str = "format = \"acme/promo\"";
const MODEL: &str = "model = \"gpt-image-2\"";

fn text(target: &str, item: &str) -> String {
    format!(
        "name = \"bf26\"\n[catalog]\npath = \"c.csv\"\nid = \"sku\"\n[target]\n{target}\n[item]\n{item}\n"
    )
}

fn parse(text: &str) -> renderonce_base::Result<Campaign> {
    Campaign::parse(text, Path::new("shop/renderonce.toml"))
}

fn first_item(text: &str) -> String {
    let catalog = parse(text)
        .unwrap()
        .reader
        .read_bytes(b"sku,title\nA,Mug\n")
        .unwrap();
    catalog.row(0).item().to_owned()
}

#[test]
fn settings_that_are_left_out_have_their_defaults() {
    let campaign = parse(&text(FORMAT, "title = \"{{ title }}\"")).unwrap();
    assert!(matches!(
        campaign.target,
        Target::Format {
            concurrency: 4,
            open_queues: 2,
            ..
        }
    ));
    assert_eq!(
        (campaign.chunks.size.get(), campaign.chunks.on_edit),
        (100, OnEdit::RenderRow)
    );
    assert_eq!(campaign.replay_window, Duration::from_secs(86_400));
    assert_eq!(campaign.catalog_path, Path::new("shop/c.csv"));
    assert_eq!(
        (campaign.results_dir.as_path(), campaign.download),
        (Path::new("out"), true)
    );
    assert_eq!((campaign.price, campaign.notes.len()), (None, 0));
}

#[test]
fn values_that_are_not_templates_are_sent_as_they_are() {
    let item =
        "a = 1.0\nb = 0x10\nc = 2026-11-27\nd = [true, -0, 1_000, +1e16]\ne = 2026-11-27 09:00:00Z";
    assert_eq!(
        first_item(&text(FORMAT, item)),
        r#"{"a":1.0,"b":16,"c":"2026-11-27","d":[true,0,1000,1e+16],"e":"2026-11-27 09:00:00Z"}"#
    );
}

#[test]
fn a_file_saved_on_windows_gives_the_same_item() {
    let clean = text(FORMAT, "prompt = '''\nA photo\nof {{ title }}'''");
    let saved = format!("\u{feff}{}", clean.replace('\n', "\r\n"));
    assert_eq!(first_item(&saved), r#"{"prompt":"A photo\nof Mug"}"#);
}

#[test]
fn an_accent_typed_in_two_parts_is_tidied_as_a_cell_is() {
    let text = text(FORMAT, "a = [\"Cafe\u{301}\"]");
    assert_eq!(first_item(&text), "{\"a\":[\"Caf\u{e9}\"]}");
    let untidy = text.replace("[catalog]", "[catalog]\ntidy = false");
    assert_eq!(first_item(&untidy), "{\"a\":[\"Cafe\u{301}\"]}");
}

#[test]
fn a_model_joins_the_item_and_needs_no_chunks() {
    let text = text(
        &format!("{MODEL}\nconcurrency = 8\nprice_usd = 0.4"),
        "prompt = \"{{ title }}\"\n[chunks]\ngroup_by = \"category\"",
    );
    assert_eq!(
        first_item(&text),
        r#"{"model":"gpt-image-2","prompt":"Mug"}"#
    );
    let campaign = parse(&text).unwrap();
    assert_eq!(campaign.chunks.size.get(), 1);
    assert_eq!(campaign.price.unwrap().micros(), 400_000);
    assert_eq!(
        campaign.notes,
        [
            "shop/renderonce.toml, line 7: `target.concurrency` has no effect on a model.",
            "shop/renderonce.toml, line 12: `chunks.group_by` has no effect on a model.",
        ]
    );
}

#[test]
fn a_capital_m_in_the_replay_window_is_minutes() {
    let campaign = parse(&text(
        &format!("{FORMAT}\nreplay_window = \"30M\""),
        "a = 1",
    ))
    .unwrap();
    assert_eq!(campaign.replay_window, Duration::from_secs(1800));
}

#[test]
fn each_fault_is_told_with_its_line_and_its_cure() {
    let target = |line: &str| text(&format!("{FORMAT}\n{line}"), "a = 1");
    let tail = |lines: &str| text(FORMAT, &format!("a = 1\n{lines}"));
    for (text, line, cause, cure) in [
        (
            target("concurency = 4"),
            7,
            "no setting `concurency`",
            "`concurrency`?",
        ),
        (target("size = 4"), 7, "no setting `size`", "under [chunks]"),
        (
            target("base_url = \"x\""),
            7,
            "`base_url`",
            "SUME_API_BASE_URL",
        ),
        (target("api_key = \"x\""), 7, "`api_key`", "SUME_API_KEY"),
        (
            target("concurrency = \"4\""),
            7,
            "without quotes",
            "at once",
        ),
        (target("concurrency = 0"), 7, "from 1 to", "at once"),
        (target("open_queues = -1"), 7, "from 1 to", "at once"),
        (
            target("price_usd = \"0,40\""),
            7,
            "not an amount",
            "\"0.40\"",
        ),
        (target("price_usd = -1"), 7, "not an amount", "\"0.40\""),
        (
            target("replay_window = \"24\""),
            7,
            "length of time",
            "\"24h\"",
        ),
        (
            target("router = \"audio\""),
            7,
            "\"image\" or \"video\"",
            "catalog",
        ),
        (target(MODEL), 7, "both", "remove one"),
        (
            target("routes.queue = \"https://a.example/{id}\""),
            7,
            "no host",
            "own list",
        ),
        (
            target("routes.queues = \"/{id}\""),
            7,
            "[target.routes]",
            "`queue`?",
        ),
        (text("", "a = 1"), 5, "neither", "format ="),
        (
            text("format = \"promo\"", "a = 1"),
            6,
            "name of a Format",
            "slug",
        ),
        (
            text("format = \"../promo\"", "a = 1"),
            6,
            "name of a Format",
            "slug",
        ),
        (
            text("model = \"{{ m }}\"", "a = 1"),
            6,
            "id of a model",
            "gpt-image-2",
        ),
        (text(FORMAT, ""), 7, "[item] is empty", "input.title"),
        (text(MODEL, "model = \"x\""), 8, "sets `model`", "remove"),
        (
            text(MODEL, "a = 1\n[chunks]\non_edit = \"conflict\""),
            10,
            "no chunks",
            "remove",
        ),
        (tail("b = nan"), 9, "`item.b` is nan", "quotes"),
        (tail("b = [\n1,\n-inf]"), 11, "`item.b[1]`", "quotes"),
        (tail("b = 99999999999999999999"), 9, "exactly", "quotes"),
        (tail("b = {{ title }}"), 9, "not TOML", "in quotes"),
        (tail("b = “x”"), 9, "not TOML", "straight quotes"),
        (tail("a = 2"), 9, "not TOML", "once"),
        (
            tail("[chunks]\nsize = 101"),
            10,
            "from 1 to 100",
            "most items",
        ),
        (
            tail("[chunks]\non_edit = \"row\""),
            10,
            "\"render-row\" or",
            "refuses",
        ),
        (
            tail("[matrix]\nratio = \"1:1\""),
            10,
            "a list in brackets",
            "ratio = [",
        ),
        (tail("[matrix]\nratio = []"), 10, "no value", "remove it"),
        (
            tail("[results]\nname = \"a\""),
            10,
            "`name` under [results]",
            "under [publish]",
        ),
        (
            tail("[chunks]\nname = \"a\""),
            10,
            "`name` under [chunks]",
            "settings there are",
        ),
        (
            tail("[results]\nid = \"a\""),
            10,
            "`id` under [results]",
            "settings there are",
        ),
        (target("size = \"1024x1024\""), 7, "`size`", "under [item]"),
        (target("name = \"a\""), 7, "`name`", "under [item]"),
        (tail("[publish]\ndir = \"a\""), 10, "`dir`", "`to`?"),
        (
            tail("[publish]\naccess_key = \"a\""),
            10,
            "`access_key`",
            "AWS_ACCESS_KEY_ID",
        ),
        (
            tail("[results]\nto = \"a\""),
            10,
            "`to`",
            "move it under [publish]",
        ),
        (
            tail("[chunks]\nkey = \"a\""),
            10,
            "`key`",
            "settings there are",
        ),
        (
            tail("[upstream]\ncampaign = \"a\""),
            10,
            "a table",
            "[upstream.photo]",
        ),
        (
            tail("[upstream.a]\nonly = \"done\""),
            10,
            "`only`",
            "there are `campaign`, `require`",
        ),
        (tail("[chunks]\nSize = 1"), 10, "`Size`", "`size`?"),
        (target("url = \"x\""), 7, "`url`", "SUME_API_BASE_URL"),
        (
            tail("").replace("[target]", "feed_url = \"x\"\n[target]"),
            5,
            "`feed_url`",
            "`url`",
        ),
        (
            tail("").replace("[target]", "url = \"http://shop.example/f\"\n[target]"),
            5,
            "only https",
            "loopback",
        ),
        (
            tail("").replace("c.csv", "https://shop.example/c.csv"),
            3,
            "is a URL",
            "in `url`",
        ),
        (tail("[result]"), 9, "no setting `result`", "`results`?"),
        (tail("[results]\ndir = \"\""), 10, "is blank", "\"out\""),
        (
            tail("").replace("bf26", "black friday"),
            1,
            "1 to 64",
            "prefix",
        ),
        (
            tail("").replace("id = \"sku\"", ""),
            2,
            "[catalog] has no `id`",
            "column",
        ),
        (tail("").replace("\"sku\"", "[1]"), 4, "list of", "column"),
    ] {
        let error = parse(&text).unwrap_err();
        let (message, hint) = (error.to_string(), error.hint().unwrap_or_default());
        let place = format!("shop/renderonce.toml, line {line}: ");
        assert!(
            message.starts_with(&place) && message.contains(cause),
            "{message}"
        );
        assert!(hint.contains(cure), "{message}: {hint}");
    }
}

#[test]
fn a_missing_column_is_told_at_the_line_that_uses_it() {
    let campaign = parse(&text(FORMAT, "a = 1\ninput.title = \"{{ titel }}\"")).unwrap();
    let fault = campaign
        .reader
        .read_bytes(b"sku,title\nA,Mug\n")
        .unwrap_err();
    let error = campaign.catalog_error(fault);
    assert!(
        error
            .to_string()
            .starts_with("shop/renderonce.toml, line 9: "),
        "{error}"
    );
    assert!(error.hint().unwrap().contains("title"));
}
