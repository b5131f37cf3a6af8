//! The models on offer. Their ids are Sume's; their prices are made up.

use serde_json::{Value, json};

use crate::money::{MICROS_PER_CENT, usd};
use crate::schema::{self, Body};
use crate::wire::Failure;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Router {
    Image,
    Video,
}

impl Router {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Image => "image",
            Self::Video => "video",
        }
    }

    pub(crate) fn body(self) -> &'static Body {
        match self {
            Self::Image => &schema::IMAGE,
            Self::Video => &schema::VIDEO,
        }
    }
}

pub(crate) struct Model {
    pub(crate) id: &'static str,
    pub(crate) router: Router,
    /// For one image, or one second of video, at the lowest settings.
    cents: u64,
}

pub(crate) const MODELS: &[Model] = &[
    Model {
        id: "gpt-image-2",
        router: Router::Image,
        cents: 2,
    },
    Model {
        id: "nano-banana-pro",
        router: Router::Image,
        cents: 5,
    },
    Model {
        id: "seedance-2",
        router: Router::Video,
        cents: 5,
    },
    Model {
        id: "kling-3",
        router: Router::Video,
        cents: 8,
    },
    Model {
        id: "sume/auto",
        router: Router::Video,
        cents: 5,
    },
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

    /// Takes any input, as the estimate does: what it cannot read counts as left out.
    pub(crate) fn price_micros(&self, input: &Value) -> u64 {
        let count = |names: [&str; 2]| names.iter().find_map(|name| input[name].as_u64());
        let units = match self.router {
            Router::Image => {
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
                quality * resolution * count(["num_images", "n"]).unwrap_or(1).clamp(1, 4)
            }
            Router::Video => {
                let resolution = match input["resolution"].as_str() {
                    Some("360p" | "480p") => 1,
                    Some("1080p") => 4,
                    Some("2K" | "4K" | "4k") => 8,
                    _ => 2,
                };
                resolution
                    * count(["duration", "duration_seconds"])
                        .unwrap_or(5)
                        .clamp(2, 600)
            }
        };
        self.cents * units * MICROS_PER_CENT
    }

    pub(crate) fn view(&self) -> Value {
        let from = self.cents * MICROS_PER_CENT;
        let unit = if self.router == Router::Image {
            "image"
        } else {
            "second"
        };
        json!({
            "id": self.id,
            "name": self.id,
            "kind": self.router.name(),
            "pricing": {
                "currency": "USD",
                "unit": unit,
                "from_usd": usd(from),
                "from_usd_micros": from,
            },
        })
    }
}
