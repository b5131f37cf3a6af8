//! The models on offer, and the routes that take their jobs. All prices are made up.

use serde_json::Value;

use crate::bodies;
use crate::event::Kind;
use crate::money::MICROS_PER_CENT;
use crate::schema::Body;
use crate::wire::Failure;
use Unit::{Image, Job, Second, SourceSecond};

/// A route that takes a job.
#[derive(Debug)]
pub(crate) struct JobRoute {
    pub(crate) path: &'static str,
    /// What the OpenAPI document calls its jobs.
    pub(crate) name: &'static str,
    pub(crate) kind: Kind,
    pub(crate) body: &'static Body,
}

const fn route(
    path: &'static str,
    name: &'static str,
    kind: Kind,
    body: &'static Body,
) -> JobRoute {
    JobRoute {
        path,
        name,
        kind,
        body,
    }
}

const IMAGE: JobRoute = route(
    "/v1/image-router/generate",
    "Image",
    Kind::ImageJob,
    &bodies::IMAGE,
);
const VIDEO: JobRoute = route(
    "/v1/video-router/generate",
    "Video",
    Kind::VideoJob,
    &bodies::VIDEO,
);
const SPEECH: JobRoute = route(
    "/v1/tts-router/generate",
    "Speech",
    Kind::AudioJob,
    &bodies::SPEECH,
);
const MUSIC: JobRoute = route(
    "/v1/music-router/generate",
    "Music",
    Kind::AudioJob,
    &bodies::MUSIC,
);
const BACKGROUND: JobRoute = route(
    "/v1/rmbg-1.0/remove",
    "Background",
    Kind::ImageJob,
    &bodies::BACKGROUND,
);
const UPSCALE: JobRoute = route(
    "/v1/video-upscale-1.0/upscale",
    "Upscale",
    Kind::VideoJob,
    &bodies::UPSCALE,
);
const CAPTIONS: JobRoute = route(
    "/v1/video-captions",
    "Captions",
    Kind::VideoJob,
    &bodies::CAPTIONS,
);
const AVATAR: JobRoute = route(
    "/v1/avatar-1.0/generate",
    "Avatar",
    Kind::ImageJob,
    &bodies::AVATAR,
);
const RESTYLE: JobRoute = route(
    "/v1/sume/remix/restyle/v1.0",
    "Restyle",
    Kind::VideoJob,
    &bodies::RESTYLE,
);

pub(crate) const JOB_ROUTES: &[JobRoute] = &[
    IMAGE, VIDEO, SPEECH, MUSIC, BACKGROUND, UPSCALE, CAPTIONS, AVATAR, RESTYLE,
];

impl JobRoute {
    /// A router's body names one of its models. Any other route has one model, and no such member.
    pub(crate) fn is_router(&self) -> bool {
        self.body.required.contains(&"model")
    }

    pub(crate) fn models(&self) -> impl Iterator<Item = &'static Model> {
        let path = self.path;
        MODELS.iter().filter(move |model| model.route.path == path)
    }

    /// The model that renders `body`, if the body is valid here.
    pub(crate) fn model_for(&self, body: &Value) -> Result<&'static Model, Failure> {
        // The model comes first, so that a wrong router is not taken for wrong members.
        let model = match body["model"].as_str().filter(|_| self.is_router()) {
            Some(id) => Some(Model::find(id)?).filter(|model| model.route.path == self.path),
            None => self.models().next(),
        };
        let model = model.ok_or_else(|| {
            let message = format!("The {} router has no such model.", self.name.to_lowercase());
            Failure::new(404, "model_not_found", message)
        })?;
        self.body.check(body)?;
        Ok(model)
    }
}

/// What a model's price is for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Unit {
    Image,
    Second,
    /// A second of the video that is sent. The sandbox reads no file, and goes by `duration`.
    SourceSecond,
    Job,
}

pub(crate) struct Model {
    pub(crate) id: &'static str,
    pub(crate) route: &'static JobRoute,
    pub(crate) unit: Unit,
    /// For one unit, at the lowest settings.
    cents: u64,
}

const fn model(id: &'static str, route: &'static JobRoute, cents: u64, unit: Unit) -> Model {
    Model {
        id,
        route,
        unit,
        cents,
    }
}

/// An id that starts with `sandbox-` is made up, as we do not know Sume's.
pub(crate) const MODELS: &[Model] = &[
    model("gpt-image-2", &IMAGE, 2, Image),
    model("nano-banana-pro", &IMAGE, 5, Image),
    model("seedance-2", &VIDEO, 5, Second),
    model("kling-3", &VIDEO, 8, Second),
    model("sume/auto", &VIDEO, 5, Second),
    model("veed-dubbing", &VIDEO, 2, SourceSecond),
    model("sume-remix-restyle", &RESTYLE, 12, SourceSecond),
    model("sandbox-speech", &SPEECH, 2, Job),
    model("sandbox-music", &MUSIC, 10, Job),
    model("sandbox-rmbg", &BACKGROUND, 1, Job),
    model("sandbox-upscale", &UPSCALE, 3, SourceSecond),
    model("sandbox-captions", &CAPTIONS, 1, SourceSecond),
    model("sandbox-avatar", &AVATAR, 90, Job),
];

impl Model {
    pub(crate) fn find(id: &str) -> Result<&'static Self, Failure> {
        MODELS.iter().find(|model| model.id == id).ok_or_else(|| {
            let known: Vec<_> = MODELS.iter().map(|model| model.id).collect();
            let message = format!(
                "There is no such model. The sandbox has {}.",
                known.join(", ")
            );
            Failure::new(404, "model_not_found", message)
        })
    }

    pub(crate) fn unit_micros(&self) -> u64 {
        self.cents * MICROS_PER_CENT
    }

    /// Takes any input, as the estimate does: what it cannot read counts as left out.
    pub(crate) fn price_micros(&self, input: &Value) -> u64 {
        let units = match self.unit {
            Image => {
                let quality = match input["quality"].as_str() {
                    Some("low") => 1,
                    Some("high") => 10,
                    _ => 3,
                };
                let resolution = match input["resolution"].as_str() {
                    Some("2K") => 2,
                    Some("4K") => 4,
                    _ => 1,
                };
                quality * resolution * u64::from(image_count(input))
            }
            Second | SourceSecond => {
                let resolution = match input["resolution"].as_str() {
                    Some("360p" | "480p") => 1,
                    Some("1080p") => 4,
                    Some("2K" | "4K" | "4k") => 8,
                    _ => 2,
                };
                resolution * priced_seconds(input)
            }
            Job => 1,
        };
        self.unit_micros() * units
    }
}

/// A duration past the limits is priced as the nearest one within them.
pub(crate) fn priced_seconds(input: &Value) -> u64 {
    count(input, ["duration", "duration_seconds"])
        .unwrap_or(5)
        .clamp(2, 600)
}

pub(crate) fn image_count(input: &Value) -> u8 {
    count(input, ["num_images", "n"]).unwrap_or(1).clamp(1, 4) as u8
}

fn count(input: &Value, names: [&str; 2]) -> Option<u64> {
    names.iter().find_map(|name| input[name].as_u64())
}
