use std::fmt;
use std::str::FromStr;

use url::{Host, Url};

use crate::Error;

/// Where the service is: the only place that an API key is sent to.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Origin(Url);

impl Origin {
    /// The address of the live service.
    pub const SUME: &str = "https://api.sume.com";

    /// Whether the service is on this machine.
    pub fn is_loopback(&self) -> bool {
        is_loopback(&self.0)
    }

    /// The address as a URL.
    pub fn url(&self) -> &Url {
        &self.0
    }

    /// The route that `url`, from a reply, names, if it is on this origin.
    pub fn route_of(&self, url: &str) -> Option<String> {
        let url = self.0.join(url).ok()?;
        let route = url.as_str().strip_prefix(&self.to_string())?;
        route.starts_with('/').then(|| route.to_owned())
    }

    /// A route is appended, never resolved, so that `//host` stays a path.
    pub(crate) fn join(&self, route: &str) -> String {
        format!("{self}/{}", route.trim_start_matches('/'))
    }
}

pub(crate) fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Domain(name)) => name == "localhost",
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        None => false,
    }
}

impl FromStr for Origin {
    type Err = Error;

    /// Reads a base URL. A trailing `/v1` is dropped. The text is never
    /// repeated in an error, as it may hold a password.
    fn from_str(text: &str) -> Result<Self, Error> {
        let refuse = |cause: &str| Error(format!("the service's address {cause}"));
        let mut url =
            Url::parse(text).map_err(|cause| refuse(&format!("is not a URL: {cause}")))?;
        if url.scheme() != "https" && !(url.scheme() == "http" && is_loopback(&url)) {
            return Err(refuse("must be https; plain http goes only to loopback"));
        }
        let has_user = !url.username().is_empty() || url.password().is_some();
        if has_user || url.query().is_some() || url.fragment().is_some() {
            return Err(refuse("cannot hold a user name, a password or a query"));
        }
        let path = url.path().trim_end_matches('/').to_owned();
        url.set_path(path.strip_suffix("/v1").unwrap_or(&path));
        Ok(Self(url))
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.0.as_str().trim_end_matches('/'))
    }
}

#[cfg(test)]
mod tests {
    use super::Origin;

    #[test]
    fn a_base_url_is_https_or_loopback() {
        for (text, origin) in [
            ("https://API.example:443/v1/", "https://api.example"),
            ("http://127.0.0.1:81", "http://127.0.0.1:81"),
            ("http://[::1]:81/sume/v1", "http://[::1]:81/sume"),
        ] {
            assert_eq!(text.parse::<Origin>().unwrap().to_string(), origin);
        }
        for text in [
            "http://api.example",
            "http://localhost.example",
            "api.example",
            "https://u:hunter2@a.example",
        ] {
            assert!(
                !text
                    .parse::<Origin>()
                    .unwrap_err()
                    .to_string()
                    .contains("hunter2")
            );
        }
    }

    #[test]
    fn a_reply_cannot_name_a_route_on_another_origin() {
        let origin: Origin = "https://api.example".parse().unwrap();
        assert_eq!(
            origin.route_of("https://api.example/v1/q?a=1").unwrap(),
            "/v1/q?a=1"
        );
        assert_eq!(origin.route_of("/v1/q").unwrap(), "/v1/q");
        for url in [
            "https://api.example.other.example/q",
            "https://api.example@other.example/q",
            "https://api.example:444/q",
            "http://api.example/q",
            "//other.example/q",
        ] {
            assert_eq!(origin.route_of(url), None, "{url}");
        }
        assert_eq!(
            origin.join("//other.example"),
            "https://api.example/other.example"
        );
    }
}
