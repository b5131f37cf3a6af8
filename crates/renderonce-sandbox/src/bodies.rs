//! The members of each request's body.
//!
//! The image and video routers' members are those that Sume's CLI lists. Those of the other job
//! routes are the ones that third parties are seen to send, so Sume may take more.

use crate::schema::Body;
use crate::schema::Shape::{self, Any, Choice, Flag, List, Object, Text, Url, Whole};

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
const FILE_FORMAT: Shape = Choice(&["png", "jpeg", "jpg", "webp", "svg"]);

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

pub(crate) const BACKGROUND: Body = Body {
    required: &["image_url"],
    members: &[
        ("image_url", Url),
        ("metadata", Object),
        ("mode", MODE),
        ("webhook_url", Url),
    ],
};

pub(crate) const SPEECH: Body = Body {
    required: &["model", "transcript"],
    members: &[
        ("model", Text),
        ("transcript", Text),
        ("voice", Object),
        ("language", Text),
        ("metadata", Object),
        ("mode", MODE),
        ("webhook_url", Url),
    ],
};

pub(crate) const MUSIC: Body = Body {
    required: &["model", "prompt"],
    members: &[
        ("model", Text),
        ("prompt", Text),
        ("metadata", Object),
        ("mode", MODE),
        ("webhook_url", Url),
    ],
};

pub(crate) const UPSCALE: Body = Body {
    required: &["video_url"],
    members: &[
        ("video_url", Url),
        ("resolution", Text),
        ("enhancement_tier", Text),
        ("metadata", Object),
        ("mode", MODE),
        ("webhook_url", Url),
    ],
};

pub(crate) const CAPTIONS: Body = Body {
    required: &["video_url"],
    members: &[
        ("video_url", Url),
        ("style", Text),
        ("language", Text),
        ("metadata", Object),
        ("mode", MODE),
        ("webhook_url", Url),
    ],
};

pub(crate) const AVATAR: Body = Body {
    required: &["avatar_handle", "input"],
    members: &[
        ("avatar_handle", Text),
        ("input", Object),
        ("metadata", Object),
        ("mode", MODE),
        ("webhook_url", Url),
    ],
};

pub(crate) const RESTYLE: Body = Body {
    required: &["video_url", "preset_id"],
    members: &[
        ("video_url", Url),
        ("preset_id", Text),
        ("prompt", Text),
        ("resolution", Choice(&["480p", "720p", "1080p"])),
        ("duration", Whole(4, 15)),
        ("metadata", Object),
        ("mode", MODE),
        ("webhook_url", Url),
    ],
};
