//! Who may speak to the review: whoever has its token, from its own page.

use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};

use axum::http::{HeaderMap, HeaderValue, header};
use renderonce_keys::Fingerprint;
use url::{Host, Url};

pub struct Gate {
    token: String,
    address: SocketAddr,
    /// The names that it is reached under, other than `localhost`.
    allowed: Vec<Host>,
}

impl Gate {
    pub fn new(address: SocketAddr, allowed: Vec<Host>) -> io::Result<Self> {
        let mut random = [0; 16];
        getrandom::fill(&mut random).map_err(io::Error::other)?;
        Ok(Self {
            token: format!("{:032x}", u128::from_be_bytes(random)),
            address,
            allowed,
        })
    }

    /// The token is the start of every path, so that it comes with each picture too. A cookie would
    /// also go to every other port of the host.
    pub(super) fn root(&self) -> String {
        format!("/{}/", self.token)
    }

    pub fn url(&self) -> String {
        let mut address = self.address;
        match address.ip() {
            IpAddr::V4(Ipv4Addr::UNSPECIFIED) => address.set_ip(Ipv4Addr::LOCALHOST.into()),
            IpAddr::V6(Ipv6Addr::UNSPECIFIED) => address.set_ip(Ipv6Addr::LOCALHOST.into()),
            _ => {}
        }
        format!("http://{address}{}", self.root())
    }

    /// The error says why not, to a person.
    pub(super) fn check(&self, path: &str, headers: &HeaderMap) -> Result<(), &'static str> {
        let text = |value: &HeaderValue| String::from_utf8_lossy(value.as_bytes()).into_owned();
        let host = headers.get(header::HOST).map(text).unwrap_or_default();
        let own = Url::parse(&format!("http://{host}"));
        if !own.is_ok_and(|own| self.is_own(&own)) {
            return Err("This review is not served under that name. `--allow-host` adds one.\n");
        }
        // A proxy may put the server's own address in `Host`, and its name stays in `Origin`.
        let is_own_page = |origin: String| {
            origin
                .split_once("://")
                .is_some_and(|(_, rest)| rest == host)
                || Url::parse(&origin).is_ok_and(|origin| self.is_allowed(&origin))
        };
        if !headers
            .get(header::ORIGIN)
            .map(text)
            .is_none_or(is_own_page)
        {
            return Err("This review answers only its own page.\n");
        }
        // Comparing hashes takes a time that says nothing of the token.
        let given = path.split('/').nth(1).unwrap_or_default();
        match Fingerprint::of(given) == Fingerprint::of(&self.token) {
            true => Ok(()),
            false => Err(
                "Open the whole address that `renderonce review` printed. It is new at each start.\n",
            ),
        }
    }

    /// Another site can point a name of its own at this machine, but not an IP address.
    fn is_own(&self, url: &Url) -> bool {
        let may_be_own = |ip: IpAddr| ip.is_loopback() || !self.address.ip().is_loopback();
        self.is_allowed(url)
            || match url.host() {
                Some(Host::Domain(name)) => name == "localhost",
                Some(Host::Ipv4(ip)) => may_be_own(ip.into()),
                Some(Host::Ipv6(ip)) => may_be_own(ip.into()),
                None => false,
            }
    }

    fn is_allowed(&self, url: &Url) -> bool {
        url.host()
            .is_some_and(|host| self.allowed.contains(&host.to_owned()))
    }
}
