//! What goes into a visit, and the record that comes out.

use std::fmt;
use std::str::FromStr;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::site::{BadSeed, Site, Target};

/// One site to visit, or a row that names none and will give an `invalid` record.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Seed {
    /// The text as given.
    pub text: String,
    /// The site that it names.
    pub target: Result<Target, BadSeed>,
    /// Where it stood in its list, counted from 1.
    pub line: Option<u64>,
    /// An earlier visit was deferred for a long delay and that delay has passed, so it is not waited twice.
    pub delay_served: bool,
    /// The page as last read, which makes the request conditional.
    pub cached: Option<Box<Cached>>,
}

impl Seed {
    /// A seed whose site is already known.
    pub fn new(text: String, target: Result<Target, BadSeed>) -> Self {
        Self { text, target, line: None, delay_served: false, cached: None }
    }

    /// The site, unless the seed is invalid.
    pub fn site(&self) -> Option<&Site> {
        self.target.as_ref().ok().map(|target| &target.site)
    }
}

impl From<String> for Seed {
    fn from(text: String) -> Self {
        let target = text.parse();
        Self::new(text, target)
    }
}

impl From<&str> for Seed {
    fn from(text: &str) -> Self {
        text.to_owned().into()
    }
}

/// A page's validators, with the text that a `304 Not Modified` confirms.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Cached {
    /// The URL that the validators belong to.
    pub url: String,
    /// Its `ETag`.
    pub etag: Option<String>,
    /// Its `Last-Modified`.
    pub last_modified: Option<String>,
    /// What was kept from it.
    pub text: PageText,
}

/// What is kept from a page.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct PageText {
    /// The document's title.
    pub title: Option<String>,
    /// The first meta description that is not blank.
    pub description: Option<String>,
    /// The first `h1` that is not blank.
    pub h1: Option<String>,
    /// The root element's `lang`.
    pub lang: Option<String>,
    /// The absolute URL of a meta refresh, which is not followed.
    pub refresh_to: Option<String>,
}

/// The result of one visit. Only an `ok` record carries page text.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Record {
    /// The text as given.
    pub seed: String,
    /// The site; `None` for an invalid seed.
    pub site: Option<Site>,
    /// How the visit ended.
    pub outcome: Outcome,
    /// Why, unless the outcome is `ok`.
    pub reason: Option<Reason>,
    /// The reason as a sentence for a person.
    pub detail: Option<String>,
    /// The URL at which the visit ended.
    pub url: Option<String>,
    /// The HTTP status of that URL, if it answered.
    pub status: Option<u16>,
    /// The document's title.
    pub title: Option<String>,
    /// The first meta description that is not blank.
    pub description: Option<String>,
    /// The first `h1` that is not blank.
    pub h1: Option<String>,
    /// The root element's `lang`.
    pub lang: Option<String>,
    /// Whether the page broke off or reached the size limit.
    pub truncated: bool,
    /// The absolute URL of a meta refresh, which is not followed.
    pub refresh_to: Option<String>,
    /// When the visit ended, in whole seconds.
    pub fetched_at: Timestamp,
    /// For a deferred site, the earliest time to try again.
    pub retry_at: Option<Timestamp>,
}

impl Record {
    /// A record with no page text: `ok` without a reason, else the reason's outcome.
    pub fn new(seed: String, site: Option<Site>, reason: Option<Reason>, now: Timestamp) -> Self {
        Self {
            seed,
            site,
            outcome: reason.map_or(Outcome::Ok, Reason::outcome),
            reason,
            detail: None,
            url: None,
            status: None,
            title: None,
            description: None,
            h1: None,
            lang: None,
            truncated: false,
            refresh_to: None,
            fetched_at: Timestamp::from_second(now.as_second()).unwrap_or(now),
            retry_at: None,
        }
    }

    /// This record with the text of a page.
    #[must_use]
    pub fn with_text(self, PageText { title, description, h1, lang, refresh_to }: PageText) -> Self {
        Self { title, description, h1, lang, refresh_to, ..self }
    }
}

/// A word that is none of the known outcomes or reasons.
#[derive(Debug, thiserror::Error)]
#[error("{word:?} is not one of: {known}")]
pub struct UnknownCode {
    word: String,
    known: String,
}

/// Declares an enum whose variants stand in records as fixed words.
macro_rules! codes {
    ($(#[$doc:meta])* $name:ident { $($(#[$each:meta])* $variant:ident = $code:literal,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        #[non_exhaustive]
        pub enum $name {
            $($(#[$each])* #[serde(rename = $code)] $variant,)*
        }

        impl $name {
            /// Every value, in the order of the documentation.
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            /// The word that stands in records.
            pub fn as_str(self) -> &'static str {
                match self {
                    $(Self::$variant => $code,)*
                }
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(self.as_str())
            }
        }

        impl FromStr for $name {
            type Err = UnknownCode;

            fn from_str(word: &str) -> Result<Self, UnknownCode> {
                match word {
                    $($code => Ok(Self::$variant),)*
                    _ => Err(UnknownCode { word: word.to_owned(), known: [$($code),*].join(", ") }),
                }
            }
        }
    };
}

codes! {
    /// How a visit ended.
    Outcome {
        /// The page was read.
        Ok = "ok",
        /// The site's owner keeps us out.
        Blocked = "blocked",
        /// The page asks not to be indexed.
        Noindex = "noindex",
        /// Not now: try again after `retry_at`.
        Deferred = "deferred",
        /// The site gave no page.
        Failed = "failed",
        /// The seed names no site.
        Invalid = "invalid",
    }
}

codes! {
    /// Why a visit kept no text.
    Reason {
        /// A robots.txt rule forbids the URL.
        RobotsTxt = "robots_txt",
        /// `Content-Signal` or `Content-Usage` refuses use in search.
        ContentSignal = "content_signal",
        /// The domain is on the operator's exclusion list.
        Excluded = "excluded",
        /// A robots `meta` element says so.
        MetaRobots = "meta_robots",
        /// An `X-Robots-Tag` header says so.
        XRobotsTag = "x_robots_tag",
        /// robots.txt could not be read, so there is no permission.
        RobotsUnavailable = "robots_unavailable",
        /// The site asked us to come back later.
        RetryAfter = "retry_after",
        /// The site's delay is longer than we wait.
        CrawlDelay = "crawl_delay",
        /// It is outside the site's `Visit-time`.
        VisitTime = "visit_time",
        /// The queue at a redirect's target is longer than we wait.
        HostBusy = "host_busy",
        /// The resolver failed, or gave no address that this machine has a route to.
        DnsUnavailable = "dns_unavailable",
        /// The name has no address.
        Dns = "dns",
        /// The connection was refused or never answered.
        Connect = "connect",
        /// No trusted TLS connection could be made.
        Tls = "tls",
        /// The site connected but did not answer in time.
        Timeout = "timeout",
        /// The answer was not readable HTTP.
        Protocol = "protocol",
        /// The status was an error.
        HttpStatus = "http_status",
        /// The redirects looped, went on too long or left the web.
        Redirects = "redirects",
        /// The homepage is not HTML.
        NotHtml = "not_html",
        /// A bot challenge stood in place of the answer.
        Challenge = "challenge",
        /// The address is not public.
        PrivateAddress = "private_address",
        /// The seed names no site.
        BadSeed = "bad_seed",
    }
}

impl Reason {
    /// The outcome that this reason belongs to.
    pub fn outcome(self) -> Outcome {
        use Reason::*;
        match self {
            RobotsTxt | ContentSignal | Excluded => Outcome::Blocked,
            MetaRobots | XRobotsTag => Outcome::Noindex,
            RobotsUnavailable | RetryAfter | CrawlDelay | VisitTime | HostBusy | DnsUnavailable => Outcome::Deferred,
            Dns | Connect | Tls | Timeout | Protocol | HttpStatus | Redirects | NotHtml | Challenge
            | PrivateAddress => Outcome::Failed,
            BadSeed => Outcome::Invalid,
        }
    }
}
