//! Which call a method and a path name.

use std::borrow::Cow;

use percent_encoding::percent_decode_str;

use crate::models::{JOB_ROUTES, JobRoute};

#[derive(Debug)]
pub(crate) enum Route<'a> {
    OpenApi,
    Catalog,
    Model(Cow<'a, str>),
    Estimate,
    OpenBalance,
    Balance,
    CreateQueue { format: String },
    Queue(&'a str),
    Run(&'a str),
    CancelRun(&'a str),
    Generate(&'static JobRoute),
    Jobs { query: &'a str },
    Job(&'a str),
    JobStatus(&'a str),
    JobResult(&'a str),
    CancelJob(&'a str),
    UploadUrl,
    AssetUploadUrl,
    CompleteAsset(&'a str),
}

/// The segments of the Format routes that no source confirms.
pub(crate) struct FormatNames {
    pub(crate) create: Cow<'static, str>,
    pub(crate) queues: Cow<'static, str>,
    pub(crate) runs: Cow<'static, str>,
}

impl FormatNames {
    pub(crate) fn new(renamed: Option<&str>) -> Self {
        match renamed {
            None => Self {
                create: "bulk-runs".into(),
                queues: "format-run-queues".into(),
                runs: "format-runs".into(),
            },
            Some(name) => Self {
                create: format!("{name}-runs").into(),
                queues: format!("format-{name}-queues").into(),
                runs: format!("format-{name}-runs").into(),
            },
        }
    }
}

impl<'a> Route<'a> {
    pub(crate) fn find(method: &str, target: &'a str, names: &FormatNames) -> Option<Self> {
        let (path, query) = target.split_once('?').unwrap_or((target, ""));
        let segments: Vec<&str> = path.strip_prefix("/v1/")?.split('/').collect();
        if segments.contains(&"") {
            return None;
        }
        let decoded = |segment| percent_decode_str(segment).decode_utf8_lossy();
        Some(match (method, segments.as_slice()) {
            ("GET", ["openapi.json"]) => Self::OpenApi,
            ("GET", ["open", "catalog"]) => Self::Catalog,
            ("GET", ["open", "catalog", model]) => Self::Model(decoded(model)),
            ("POST", ["open", "estimate"]) => Self::Estimate,
            ("GET", ["open", "balance"]) => Self::OpenBalance,
            ("GET", ["balance"]) => Self::Balance,
            ("POST", ["formats", handle, slug, create]) if *create == names.create => {
                let format = format!("{}/{}", decoded(handle), decoded(slug));
                Self::CreateQueue { format }
            }
            ("GET", [queues, id]) if *queues == names.queues => Self::Queue(id),
            ("GET", [runs, id]) if *runs == names.runs => Self::Run(id),
            ("POST", [runs, id, "cancel"]) if *runs == names.runs => Self::CancelRun(id),
            ("GET", ["jobs"]) => Self::Jobs { query },
            ("GET", ["jobs", id]) => Self::Job(id),
            ("GET", ["jobs", id, "status"]) => Self::JobStatus(id),
            ("GET", ["jobs", id, "result"]) => Self::JobResult(id),
            ("POST", ["jobs", id, "cancel"]) => Self::CancelJob(id),
            ("POST", ["files", "generate-upload-url"]) => Self::UploadUrl,
            ("POST", ["assets", "upload-url"]) => Self::AssetUploadUrl,
            ("POST", ["assets", id, "complete"]) => Self::CompleteAsset(id),
            ("POST", _) => Self::Generate(JOB_ROUTES.iter().find(|route| route.path == path)?),
            _ => return None,
        })
    }

    pub(crate) fn needs_no_key(&self) -> bool {
        matches!(
            self,
            Self::OpenApi | Self::Catalog | Self::Model(_) | Self::Estimate
        )
    }

    pub(crate) fn is_submit(&self) -> bool {
        matches!(self, Self::CreateQueue { .. } | Self::Generate(_))
    }

    pub(crate) fn is_poll(&self) -> bool {
        matches!(
            self,
            Self::Queue(_) | Self::Run(_) | Self::Job(_) | Self::JobStatus(_) | Self::JobResult(_)
        )
    }

    /// The job or run that a poll asks about.
    pub(crate) fn polled_work(&self) -> Option<&'a str> {
        match *self {
            Self::Run(id) | Self::Job(id) | Self::JobStatus(id) | Self::JobResult(id) => Some(id),
            _ => None,
        }
    }

    pub(crate) fn is_closed_to_model_keys(&self) -> bool {
        matches!(
            self,
            Self::Balance
                | Self::AssetUploadUrl
                | Self::CompleteAsset(_)
                | Self::CreateQueue { .. }
                | Self::Queue(_)
                | Self::Run(_)
                | Self::CancelRun(_)
        )
    }
}
