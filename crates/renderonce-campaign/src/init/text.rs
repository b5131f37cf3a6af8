//! The text of a first campaign: what this catalog and this target need, and where to find the rest.

use renderonce_catalog::Quotes;

use super::InitOptions;
use super::suggest::Suggestion;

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
# After each paid run, commit *.receipts.jsonl and *.decisions.jsonl from this
# folder: if the disk is lost, they keep you from paying again. For .gitignore:
#   .renderonce/
#   out/

# docs/campaign.md in the manual has every other setting, such as:
#   [matrix]   several sizes or languages of each product
#   [upstream] the renders of another campaign, to make videos from pictures
#   [checks]   the size and the background that each picture must have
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
            "What ties a product's rows together: templates see `parent` and `children`.",
        ),
        (
            "parent_when",
            text(&source.parent_when),
            "A row with this in that column (* is anything) leads the rows below it.",
        ),
        (
            "parent_key",
            (!source.parent_key.is_empty()).then(|| list(&source.parent_key)),
            "That column names a variant's product by one of these.",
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
    // With neither a title nor a picture, a row would say nothing of its product.
    let if_titled = suggestion.title.as_ref().map_or("", |_| " | optional");
    let members = [
        ("title", &suggestion.title, ""),
        ("options", &suggestion.options, " | join(', ') | optional"),
        ("price", &suggestion.price, " | optional"),
        ("image_url", &suggestion.image, if_titled),
    ];
    let line = |(name, expression, filters): (&str, &Option<String>, &str)| {
        Some(format!(
            "input.{name} = {}\n",
            template(expression.as_ref()?, filters)
        ))
    };
    "# Name the members under `input` as your Format expects them.\n".to_owned()
        + &members.into_iter().filter_map(line).collect::<String>()
}

fn model_item(suggestion: &Suggestion) -> String {
    let title = suggestion
        .title
        .as_ref()
        .map_or("this product".into(), |it| format!("{{{{ {it} }}}}"));
    let options = suggestion
        .options
        .as_ref()
        .map_or(String::new(), |options| {
            format!("{{% for option in {options} %}}, {{{{ option }}}}{{% endfor %}}")
        });
    let prompt = format!("A studio shot of {title}{options}, on a plain background");
    let mut text = format!("prompt = {}\n", quoted(&prompt));
    if let Some(price) = &suggestion.price {
        text += &format!(
            "# In the prompt, the price is written {}.\n",
            template(price, " | money")
        );
    }
    text += "# aspect_ratio = \"1:1\"\n";
    if let Some(image) = &suggestion.image {
        let image = template(image, "");
        let mark = if suggestion.title.is_some() { "# " } else { "" };
        text += &format!(
            "# The product's own photo, for an image model:\n{mark}image_urls = [{image}]\n# Or for a video model:\n# image_url = {image}\n"
        );
    }
    text + "
# Sent in its place after a rejection with a reason.
[again]
prompt = \"{{ item.prompt }}. Put this right: {{ reasons | join('; ') }}\"
"
}

/// A TOML string that is one expression.
fn template(expression: &str, filters: &str) -> String {
    quoted(&format!("{{{{ {expression}{filters} }}}}"))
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
