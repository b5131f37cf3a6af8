//! The members of each request body. One table both checks a body and describes it in the
//! OpenAPI document, so the two cannot disagree.
//!
//! The routers' members are those that Sume's CLI lists.

use serde_json::{Map, Value, json};

use crate::wire::{Failure, field_error};
use Shape::{Any, Choice, Flag, List, Object, Text, Url, Whole};

pub(crate) struct Body {
    required: &'static [&'static str],
    members: &'static [(&'static str, Shape)],
}

enum Shape {
    Any,
    Flag,
    Text,
    Url,
    Object,
    Choice(&'static [&'static str]),
    Whole(u64, u64),
    /// From one entry to this many.
    List(&'static Shape, usize),
}

pub(crate) const MOST_UPLOAD_BYTES: u64 = 256 << 20;

pub(crate) const QUEUE: Body = Body {
    required: &["concurrency", "items"],
    members: &[
        ("concurrency", Whole(1, u32::MAX as u64)),
        ("items", List(&Object, 100)),
    ],
};

pub(crate) const UPLOAD: Body = Body {
    required: &["content_type", "size_bytes"],
    members: &[
        ("content_type", Text),
        ("size_bytes", Whole(1, MOST_UPLOAD_BYTES)),
    ],
};

const MODE: Shape = Choice(&["async", "sync", "subscribe", "webhook"]);
const FILE_FORMAT: Shape = Choice(&["png", "jpeg", "jpg", "webp"]);

pub(crate) const IMAGE: Body = Body {
    required: &["model", "prompt"],
    members: &[
        ("model", Text),
        ("prompt", Text),
        ("image_urls", List(&Url, 16)),
        ("input_urls", List(&Url, 16)),
        ("background", Choice(&["auto", "transparent", "opaque"])),
        ("mask_url", Url),
        ("mask_image_url", Url),
        ("aspect_ratio", Text),
        ("image_size", Any),
        ("quality", Text),
        (
            "resolution",
            Choice(&["0.5K", "1K", "2K", "4K", "720p", "1080p"]),
        ),
        ("rendering_speed", Choice(&["TURBO", "BALANCED", "QUALITY"])),
        ("n", Whole(1, 4)),
        ("num_images", Whole(1, 4)),
        ("output_format", FILE_FORMAT),
        ("format", FILE_FORMAT),
        ("model_params", Object),
        ("metadata", Object),
        ("mode", MODE),
        ("webhook_url", Url),
        ("wait_timeout_seconds", Whole(0, 30)),
    ],
};

pub(crate) const VIDEO: Body = Body {
    required: &["model"],
    members: &[
        ("model", Text),
        ("prompt", Text),
        ("task", Text),
        ("image_url", Url),
        ("first_frame_url", Url),
        ("end_image_url", Url),
        ("last_frame_url", Url),
        ("video_url", Url),
        ("audio_url", Url),
        ("dubbing", Object),
        ("captions", Object),
        ("reference_image_urls", List(&Url, 10)),
        ("reference_video_urls", List(&Url, 5)),
        ("reference_audio_urls", List(&Url, 5)),
        (
            "resolution",
            Choice(&["360p", "480p", "720p", "768p", "1080p", "2K", "4K", "4k"]),
        ),
        ("duration", Whole(2, 600)),
        ("duration_seconds", Whole(2, 600)),
        ("bitrate_mode", Choice(&["standard", "high"])),
        (
            "aspect_ratio",
            Choice(&[
                "auto", "adaptive", "21:9", "16:9", "4:3", "1:1", "3:4", "9:16",
            ]),
        ),
        ("generate_audio", Flag),
        ("frame_images", List(&Object, 2)),
        ("input_references", List(&Object, 20)),
        ("model_params", Object),
        ("metadata", Object),
        ("mode", MODE),
        ("webhook_url", Url),
        ("wait_timeout_seconds", Whole(0, 30)),
    ],
};

/// Members come out sorted, whichever features of `serde_json` the build has.
pub(crate) fn parse(body: &[u8]) -> Result<Value, Failure> {
    let mut value: Value = serde_json::from_slice(body).map_err(|error| {
        Failure::new(
            400,
            "bad_request",
            format!("The body is not JSON: {error}."),
        )
    })?;
    value.sort_all_objects();
    Ok(value)
}

impl Body {
    pub(crate) fn check(&self, body: &Value) -> Result<(), Failure> {
        let mut errors = Vec::new();
        Object.check(body, &[], &mut errors);
        if let Some(members) = body.as_object() {
            for name in self
                .required
                .iter()
                .filter(|name| !members.contains_key(**name))
            {
                errors.push(body_error(&[json!(name)], "is required"));
            }
            for (name, value) in members {
                match self.members.iter().find(|(known, _)| known == name) {
                    Some((_, shape)) => shape.check(value, &[json!(name)], &mut errors),
                    None => errors.push(body_error(&[json!(name)], "is not a known member")),
                }
            }
        }
        if errors.is_empty() {
            Ok(())
        } else {
            Err(Failure::invalid(errors))
        }
    }

    pub(crate) fn schema(&self) -> Value {
        let member = |(name, shape): &(&str, Shape)| ((*name).to_owned(), shape.schema());
        let properties: Map<String, Value> = self.members.iter().map(member).collect();
        json!({
            "type": "object",
            "required": self.required,
            "properties": properties,
            "additionalProperties": false,
        })
    }
}

pub(crate) fn body_error(inside: &[Value], message: &str) -> Value {
    field_error(&[&[json!("body")], inside].concat(), message)
}

impl Shape {
    fn check(&self, value: &Value, inside: &[Value], errors: &mut Vec<Value>) {
        if !self.admits(value) {
            errors.push(body_error(inside, &format!("must be {}", self.describe())));
        } else if let (List(shape, _), Some(entries)) = (self, value.as_array()) {
            for (index, entry) in entries.iter().enumerate() {
                shape.check(entry, &[inside, &[json!(index)]].concat(), errors);
            }
        }
    }

    fn admits(&self, value: &Value) -> bool {
        let text = value.as_str().unwrap_or_default();
        match self {
            Any => true,
            Flag => value.is_boolean(),
            Text => !text.is_empty(),
            Url => text.starts_with("https://") || text.starts_with("http://"),
            Object => value.is_object(),
            Choice(choices) => choices.contains(&text),
            Whole(least, most) => value
                .as_u64()
                .is_some_and(|n| (*least..=*most).contains(&n)),
            List(_, most) => value
                .as_array()
                .is_some_and(|list| (1..=*most).contains(&list.len())),
        }
    }

    fn describe(&self) -> String {
        match self {
            Any => "any JSON".to_owned(),
            Flag => "true or false".to_owned(),
            Text => "text that is not empty".to_owned(),
            Url => "a URL".to_owned(),
            Object => "an object".to_owned(),
            Choice(choices) => format!("one of {}", choices.join(", ")),
            Whole(least, most) => format!("a whole number from {least} to {most}"),
            List(_, most) => format!("a list of 1 to {most} entries"),
        }
    }

    fn schema(&self) -> Value {
        match self {
            Any => json!({}),
            Flag => json!({ "type": "boolean" }),
            Text => json!({ "type": "string", "minLength": 1 }),
            Url => json!({ "type": "string", "format": "uri" }),
            Object => json!({ "type": "object" }),
            Choice(choices) => json!({ "type": "string", "enum": choices }),
            Whole(least, most) => json!({ "type": "integer", "minimum": least, "maximum": most }),
            List(shape, most) => {
                json!({ "type": "array", "minItems": 1, "maxItems": most, "items": shape.schema() })
            }
        }
    }
}
