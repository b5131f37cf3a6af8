//! The text of a first campaign: what this catalog and this target need, and where to find the rest.

use renderonce_catalog::Quotes;

use super::InitOptions;
use super::suggest::Suggestion;
use crate::RECEIPTS_NAME;

pub(super) const PLACEHOLDER: &str = "your-handle/your-format";
const COLUMNS_SHOWN: usize = 60;
const WIDTH: usize = 80;

/// `path` is the catalog as the campaign file must give it.
pub(super) fn campaign(
    name: &str,
    path: &str,
    suggestion: &Suggestion,
    options: &InitOptions,
) -> String {
    let (target, item, more) = match &options.model {
        Some(model) => (
            format!("model = {}\n", quoted(model)),
            model_item(suggestion),
            "",
        ),
        None => (
            format_target(options.format.as_deref().unwrap_or(PLACEHOLDER)),
            format_item(suggestion),
            "\n#   [chunks]   how many items go to the Format at a time",
        ),
    };
    format!(
        "# A renderonce campaign. `renderonce plan` shows what it would pay for, and
# `renderonce run --sandbox` tries it for free.

# Under another name, every row is rendered again.
name = {}

[catalog]
{}
[target]
{target}
# Exactly what is sent for a row. A row is rendered again when this changes for
# it, and only then. Every string is a template, which can use these columns:
{}
[item]
{item}
[results]
# A line for each payment. Commit this file, but not .renderonce/ or out/.
# If several people run the campaign, put this line in .gitattributes:
#   {name}.*.jsonl merge=union
receipts = \"{name}.{RECEIPTS_NAME}\"

# docs/campaign.md in the manual has every other setting, such as:
#   [matrix]   several sizes or languages of each product
#   [upstream] the renders of another campaign, to make videos from pictures
#   [budget]   the most that the campaign may spend
#   [publish]  where the finished files go{more}
",
        quoted(name),
        catalog_table(path, suggestion),
        columns(suggestion),
    )
}

/// A TOML string on one line, so that it can also stand in a comment.
fn quoted(text: &str) -> String {
    // JSON's escapes are TOML's too, but for DEL, which only TOML must escape.
    serde_json::Value::from(text)
        .to_string()
        .replace('\x7f', "\\u007f")
}

fn list(names: &[String]) -> String {
    format!(
        "[{}]",
        names
            .iter()
            .map(|name| quoted(name))
            .collect::<Vec<_>>()
            .join(", ")
    )
}

fn catalog_table(path: &str, Suggestion { source, .. }: &Suggestion) -> String {
    let text = |text: &Option<String>| text.as_deref().map(quoted);
    let number = |line: Option<u64>| line.map(|line| line.to_string());
    let quotes = source.quotes.map(|quotes| match quotes {
        Quotes::Double => "double",
        Quotes::Backslash => "backslash",
        Quotes::None => "none",
    });
    let id = match &source.id[..] {
        [one] => quoted(one),
        several => list(several),
    };
    // Each with its value if it has one, and a comment if its name does not say enough.
    let settings = [
        ("path", Some(quoted(path)), ""),
        (
            "url",
            text(&source.url),
            "`plan` and `run` first refresh `path` from here.",
        ),
        ("encoding", text(&source.encoding), ""),
        (
            "quotes",
            quotes.map(quoted),
            "How the file writes a quote inside a cell.",
        ),
        ("sheet", text(&source.sheet), ""),
        (
            "rows",
            text(&source.rows),
            "Where in the file the rows are.",
        ),
        ("header_row", number(source.header_row), ""),
        ("first_row", number(source.first_row), ""),
        (
            "unescape",
            source.unescape.map(|flag| flag.to_string()),
            "Undoes the shop's \\n for a line break, and its ' before a leading + or -.",
        ),
        (
            "links",
            source.links.as_deref().map(list),
            "The columns in which a link gives its address, and not its text.",
        ),
        ("id", Some(id), "What tells the rows apart."),
        (
            "parent",
            text(&source.parent),
            "Rows with one value here are a family: `parent` is its first row.",
        ),
        (
            "fill_down",
            (!source.fill_down.is_empty()).then(|| list(&source.fill_down)),
            "A blank in these columns takes the value above it.",
        ),
        (
            "where",
            text(&source.filter),
            "Only the rows for which this is true are rendered.",
        ),
    ];
    let line = |(name, value, comment): (&str, Option<String>, &str)| match comment {
        "" => Some(format!("{name} = {}\n", value?)),
        _ => Some(format!("# {comment}\n{name} = {}\n", value?)),
    };
    settings.into_iter().filter_map(line).collect()
}

fn format_target(format: &str) -> String {
    format!(
        "# The Format that renders each row, as Sume names it: handle/slug.
format = {}
# What one render costs, so that the plan can show a total.
# price_usd = \"0.40\"
",
        quoted(format)
    )
}

fn format_item(suggestion: &Suggestion) -> String {
    let members = suggestion.members.iter();
    let members =
        members.map(|(member, template)| format!("input.{member} = {}\n", quoted(template)));
    "# Name the members under `input` as your Format expects them.\n".to_owned()
        + &members.collect::<String>()
}

fn model_item(suggestion: &Suggestion) -> String {
    let template = |name: &str| {
        let member = suggestion.members.iter().find(|(member, _)| member == name);
        member.map(|(_, template)| template.as_str())
    };
    let prompt = format!(
        "A studio shot of {}, on a plain background",
        template("title").unwrap_or_default()
    );
    let mut text = format!("prompt = {}\n", quoted(&prompt));
    if let Some(price) = template("price") {
        let price = quoted(&price.replacen("| number", "| money", 1));
        text += &format!("# In the prompt, the price is written {price}.\n");
    }
    text += "# aspect_ratio = \"1:1\"\n";
    if let Some(image) = template("image_url") {
        let image = quoted(&image.replace(" | optional", ""));
        text += &format!(
            "# The product's own photo, for an image model:\n# image_urls = [{image}]\n# Or for a video model:\n# image_url = {image}\n"
        );
    }
    text
}

fn columns(suggestion: &Suggestion) -> String {
    let mut text = "#  ".to_owned();
    let more = suggestion.columns.len().checked_sub(COLUMNS_SHOWN + 1);
    let columns = suggestion
        .columns
        .iter()
        .take(COLUMNS_SHOWN)
        .map(|column| column.replace(char::is_control, " "));
    let mut width = 3;
    for column in columns.chain(more.map(|more| format!("(and {} more)", more + 1))) {
        let needed = 1 + column.chars().count();
        if width > 3 && width + needed > WIDTH {
            text += "\n#  ";
            width = 3;
        }
        text += &format!(" {column}");
        width += needed;
    }
    text
}
