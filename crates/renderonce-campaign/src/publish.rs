//! The channels, checked: `[publish]`, and each `[channel.NAME]`.

mod destination;

use std::collections::BTreeMap;

use renderonce_base::{Error, ErrorKind, Result};
use renderonce_catalog::TextTemplate;
use renderonce_media::{self as media, Form, PIXELS_MAX};
use schemars::JsonSchema;
use serde::Deserialize;
use url::Url;

pub(super) use self::destination::check_local;
pub use self::destination::{Cloud, Destination};
use super::Campaign;
use super::checks::{colour, size};
use super::document::Places;
use super::file::Readiness;

const NAME: &str = "{{ render.id }}-{{ render.take }}";
/// What a command calls the channel of `[publish]`.
const FIRST: &str = "publish";
/// The members of `render` in a channel's templates.
const RENDER: [&str; 2] = ["id", "take"];

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct ChannelTable {
    /// A bucket (s3://, gs:// or az://), or a folder relative to the campaign file. Left out, it is "published" among the results, or "published-NAME" for a [channel.NAME].
    to: Option<String>,
    /// Where the public finds `to`, as in url = "https://cdn.shop.example/spring". A shop's import file needs it.
    url: Option<String>,
    /// A template of each file's name, without its extension. Left out, it is "{{ render.id }}-{{ render.take }}".
    name: Option<String>,
    /// Which rows are published: "done", the default, or "approved".
    only: Option<Readiness>,
    /// An expression that picks the rows that go there, as in where = "matrix.ratio == '1:1'".
    #[serde(rename = "where")]
    pub(super) filter: Option<String>,
    /// The format of the pictures: "jpeg", "png" or "webp". Left out, each stays as it came.
    format: Option<Format>,
    /// The width and the height of the pictures in pixels, as in size = "2000x2000".
    size: Option<String>,
    /// How a picture meets `size`: "inside", the default, never enlarges; "pad" and "crop" give exactly that size.
    fit: Option<Fit>,
    /// The colour of padding, and behind transparency in a JPEG, as in background = "#ffffff".
    background: Option<String>,
    /// The quality of a JPEG or a WebP. Left out, it is 85 for a picture that is encoded anew.
    #[schemars(range(min = 1, max = 100))]
    quality: Option<u8>,
    /// The most that a picture may weigh, as in max_bytes = 1_000_000. Its quality is lowered to fit.
    #[schemars(range(min = 1))]
    max_bytes: Option<u64>,
    /// A template of each picture's alt text in a shop's import file, as in alt = "{{ title }}".
    alt: Option<String>,
    /// Whether pictures get IPTC's mark for a picture made by AI. Left out, they do, unless that would break a C2PA signature.
    label: Option<bool>,
}

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Format {
    #[serde(alias = "jpg")]
    Jpeg,
    Png,
    Webp,
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Fit {
    Inside,
    Pad,
    Crop,
}

/// A place that renders are published to, with the form that they take there.
pub struct Channel {
    /// `None` for `[publish]`.
    pub name: Option<String>,
    pub form: Form,
    pub needs_approval: bool,
    to: Option<Destination>,
    url: Option<Url>,
    file_name: Option<String>,
    filter: Option<String>,
    alt: Option<String>,
}

/// A campaign with no channel at all has `[publish]` with its defaults.
pub(super) fn check(
    first: Option<ChannelTable>,
    further: BTreeMap<String, ChannelTable>,
    places: &Places,
) -> Result<Vec<Channel>> {
    let first = first.or_else(|| further.is_empty().then(ChannelTable::default));
    let mut channels = Vec::from_iter(first.map(|it| Channel::new(None, it, places)).transpose()?);
    for (name, table) in further {
        let fits = |c: char| c.is_ascii_alphanumeric() || "_-".contains(c);
        let is_taken = |other: &str| other.eq_ignore_ascii_case(&name);
        let mut others = channels.iter().filter_map(|it| it.name.as_deref());
        let cause = if !(1..=64).contains(&name.len()) || !name.chars().all(fits) {
            "a channel's name must be 1 to 64 of A-Z a-z 0-9 _ -"
        } else if is_taken(FIRST) || others.any(is_taken) {
            "a channel's name must be neither `publish` nor another's, in any case"
        } else {
            channels.push(Channel::new(Some(name), table, places)?);
            continue;
        };
        let error = places.error(&format!("channel.{name}"), cause);
        return Err(error.with_hint("write it like [channel.market]"));
    }
    Ok(channels)
}

fn table_name(channel: Option<&str>) -> String {
    channel.map_or(FIRST.to_owned(), |name| format!("channel.{name}"))
}

impl Channel {
    fn new(name: Option<String>, table: ChannelTable, places: &Places) -> Result<Self> {
        let setting = |setting: &str| format!("{}.{setting}", table_name(name.as_deref()));
        let refuse =
            |name, (cause, cure): (&str, &str)| places.error(&setting(name), cause).with_hint(cure);
        let to = table
            .to
            .as_deref()
            .map(destination::destination)
            .transpose();
        let url = table
            .url
            .as_deref()
            .map(destination::public_url)
            .transpose();
        let size = table
            .size
            .map(|it| size(&it, &setting("size"), places))
            .transpose()?;
        if size.is_some_and(|(width, height)| u64::from(width) * u64::from(height) > PIXELS_MAX) {
            let cause = format!("`size` has more than {PIXELS_MAX} pixels");
            return Err(refuse(
                "size",
                (&cause, "write a smaller one, like \"2000x2000\""),
            ));
        } else if size.is_none() && table.fit.is_some() {
            return Err(refuse(
                "fit",
                (
                    "`fit` needs a `size`",
                    "add one, as in size = \"2000x2000\"",
                ),
            ));
        } else if table.filter.as_ref().is_some_and(|it| it.contains("{{")) {
            return Err(refuse(
                "where",
                (
                    "`where` is an expression already",
                    "leave out `{{` and `}}`",
                ),
            ));
        }
        let fit = match table.fit {
            None | Some(Fit::Inside) => media::Fit::Inside,
            Some(Fit::Pad) => media::Fit::Pad,
            Some(Fit::Crop) => media::Fit::Crop,
        };
        let background = table
            .background
            .map(|it| colour(&it, &setting("background"), places));
        let form = Form {
            format: table.format.map(|format| match format {
                Format::Jpeg => media::Format::Jpeg,
                Format::Png => media::Format::Png,
                Format::Webp => media::Format::Webp,
            }),
            size: size.map(|size| (size, fit)),
            background: background.transpose()?,
            quality: table.quality,
            max_bytes: table.max_bytes,
            label: table.label,
        };
        Ok(Self {
            form,
            needs_approval: table.only == Some(Readiness::Approved),
            to: to.map_err(|fault| refuse("to", fault))?,
            url: url.map_err(|fault| refuse("url", fault))?,
            file_name: table.name.filter(|it| it != NAME),
            filter: table.filter,
            alt: table.alt,
            name,
        })
    }

    /// What commands and reports call it.
    pub fn name(&self) -> &str {
        self.name.as_deref().unwrap_or(FIRST)
    }

    /// The name of its table, such as `publish` or `channel.market`.
    pub fn table(&self) -> String {
        table_name(self.name.as_deref())
    }
}

/// A value, as it stands in a published name.
pub fn plain_name(value: &str) -> String {
    value.replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_")
}

impl Campaign {
    /// `[publish]` first, and then the others by name. There is at least one.
    pub fn channels(&self) -> &[Channel] {
        &self.channels
    }

    /// With no name, `[publish]` or else the only one.
    pub fn channel(&self, name: Option<&str>) -> Result<&Channel> {
        let (all, file) = (self.channels(), self.path.display());
        let found = all.iter().find(|it| it.name() == name.unwrap_or(FIRST));
        let only = all.first().filter(|_| name.is_none() && all.len() == 1);
        found.or(only).ok_or_else(|| {
            let message = match name {
                Some(name) => format!("{file} has no channel `{name:.60}`"),
                None => format!("{file} has several channels, and no [publish] to stand for them"),
            };
            let names = Vec::from_iter(all.iter().map(|it| format!("`{}`", it.name())));
            Error::new(ErrorKind::Input, "unknown_channel", message)
                .with_hint(format!("name one of {}", names.join(", ")))
        })
    }

    /// The sandbox has folders of its own, so that no placeholder reaches a shop.
    pub fn destination(&self, channel: &Channel) -> Destination {
        let named = channel.to.clone().filter(|_| !self.is_sandbox);
        named.unwrap_or_else(|| {
            let own = channel
                .name
                .as_ref()
                .map_or("published".into(), |it| format!("published-{it}"));
            Destination::Folder(self.results_dir().join(own))
        })
    }

    /// Where the public finds the destination.
    pub fn public_url<'a>(&self, channel: &'a Channel) -> Option<&'a Url> {
        channel.url.as_ref().filter(|_| !self.is_sandbox)
    }

    /// `None` for the default name. Its members of `render` are `id` and `take`.
    pub fn name_template(&self, channel: &Channel) -> Result<Option<TextTemplate>> {
        self.template(
            channel,
            "name",
            channel.file_name.as_deref(),
            &RENDER,
            plain_name,
        )
    }

    /// It has the members of `render` that a name has.
    pub fn alt_template(&self, channel: &Channel) -> Result<Option<TextTemplate>> {
        self.template(
            channel,
            "alt",
            channel.alt.as_deref(),
            &RENDER,
            str::to_owned,
        )
    }

    /// `where`, as a template that gives `true` or `false`.
    pub fn filter_template(&self, channel: &Channel) -> Result<Option<TextTemplate>> {
        let filter = channel.filter.as_ref();
        let text = filter.map(|it| format!("{{% if {it} %}}true{{% else %}}false{{% endif %}}"));
        self.template(channel, "where", text.as_deref(), &[], str::to_owned)
    }

    fn template(
        &self,
        channel: &Channel,
        setting: &str,
        text: Option<&str>,
        render: &[&str],
        filter: fn(&str) -> String,
    ) -> Result<Option<TextTemplate>> {
        let setting = format!("{}.{setting}", channel.table());
        let template = text.map(|it| self.reader.text_template(&setting, it, render, filter));
        template
            .transpose()
            .map_err(|error| self.catalog_error(error))
    }
}
