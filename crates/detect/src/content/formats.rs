//! The token formats that issuers use: a prefix, then a body of some alphabet and length.
//!
//! Lengths leave room around today's, because issuers lengthen their tokens. A token's own checksum is not consulted:
//! one with a mistyped character is still all but the whole secret.

use std::ops::RangeInclusive;

use super::bytes::{ALNUM, BASE64, Class, DIGIT, DOTTED, HEX, TOKEN, UPPER_DIGIT};

pub(super) struct Format {
    pub kind: &'static str,
    pub prefixes: &'static [&'static str],
    pub alphabet: &'static Class,
    pub length: RangeInclusive<usize>,
    /// Any further demand on the body.
    pub shape: fn(&[u8]) -> bool,
    /// The issuer's own domains, separated by spaces.
    domains: &'static str,
}

/// The formats with a prefix that `text` starts with, and the length of that prefix.
pub(super) fn starting(text: &[u8]) -> impl Iterator<Item = (&'static Format, usize)> {
    let mut candidates = match text {
        [first, second, ..] => BY_BYTE[0][usize::from(*first)] & BY_BYTE[1][usize::from(*second)],
        _ => 0,
    };
    let formats = std::iter::from_fn(move || {
        let format = FORMATS.get(candidates.trailing_zeros() as usize)?;
        candidates &= candidates - 1;
        Some(format)
    });
    formats.filter_map(|format| {
        format.prefixes.iter().find(|prefix| text.starts_with(prefix.as_bytes())).map(|prefix| (format, prefix.len()))
    })
}

/// The domains at which a token of this `kind` is meant to be used.
pub fn issuer_domains(kind: &str) -> impl Iterator<Item = &'static str> {
    let listed = FORMATS.iter().find(|format| format.kind == kind).map_or("", |format| format.domains);
    let webhooks = WEBHOOKS.iter().filter(move |webhook| webhook.0 == kind).map(|webhook| webhook.1);
    listed.split_whitespace().chain(webhooks).chain((kind == TELEGRAM).then_some("telegram.org"))
}

pub(super) const TELEGRAM: &str = "telegram-bot-token";

/// Addresses whose remaining path is the secret: the kind, the host and the start of the path.
pub(super) const WEBHOOKS: &[(&str, &str, &str)] = &[
    ("slack-webhook", "hooks.slack.com", "/services/"),
    ("slack-webhook", "hooks.slack.com", "/triggers/"),
    ("slack-webhook", "hooks.slack.com", "/workflows/"),
    ("discord-webhook", "discord.com", "/api/webhooks/"),
    ("discord-webhook", "discordapp.com", "/api/webhooks/"),
    ("feishu-webhook", "open.feishu.cn", "/open-apis/bot/v2/hook/"),
];

const ANY: usize = usize::MAX;
const WORD: Class = ALNUM.and("_");
const LOWER_DIGIT: Class = DIGIT.and("abcdefghijklmnopqrstuvwxyz");
const PADDED: Class = TOKEN.and("=");
const ANY_BASE64: Class = BASE64.and("_-");

/// Where one prefix extends another, the longer comes first.
#[rustfmt::skip]
pub(super) const FORMATS: &[Format] = &[
    token("github-token", &["ghp_", "gho_", "ghu_", "ghs_", "ghr_"],
        &ALNUM, 30..=250, "github.com githubusercontent.com ghcr.io"),
    token("github-token", &["ghs_"], &DOTTED, 251..=ANY, ""),
    token("github-fine-grained-token", &["github_pat_"], &WORD, 40..=255, "github.com githubusercontent.com ghcr.io"),
    token("gitlab-token", &["glpat-"], &DOTTED, 20..=320, "gitlab.com"),
    token("gitlab-service-token", &["gldt-", "glrt-", "glrtr-", "glcbt-", "glptt-", "glft-", "glimt-", "glagent-", "gloas-", "glsoat-", "glffct-",
        "GR1348941"],
        &DOTTED, 20..=320, "gitlab.com"),
    token("atlassian-token", &["ATATT3", "ATCTT3"], &PADDED, 60..=ANY, "atlassian.com atlassian.net bitbucket.org"),
    token("callgate-key", &["cgk_"], &TOKEN, 43..=43, ""),
    token("bitbucket-app-password", &["ATBB"], &ALNUM, 28..=36, "bitbucket.org"),
    token("sourcegraph-token", &["sgp_"], &WORD, 40..=64, "sourcegraph.com"),
    token("npm-token", &["npm_"], &ALNUM, 36..=48, "npmjs.org npmjs.com"),
    token("pypi-token", &["pypi-AgE"], &TOKEN, 50..=ANY, "pypi.org"),
    token("rubygems-key", &["rubygems_"], &HEX, 48..=48, "rubygems.org"),
    token("nuget-key", &["oy2"], &LOWER_DIGIT, 43..=43, "nuget.org"),
    token("clojars-token", &["CLOJARS_"], &HEX, 60..=60, "clojars.org"),
    token("docker-token", &["dckr_pat_", "dckr_oat_"], &TOKEN, 24..=64, "docker.com docker.io"),
    token("artifactory-key", &["AKCp"], &ALNUM, 69..=69, "jfrog.io"),
    token("artifactory-token", &["cmVmdGtu"], &ALNUM, 56..=56, "jfrog.io"),
    token("circleci-token", &["CCIPAT_", "CCIPRJ_"], &WORD, 40..=80, "circleci.com"),
    token("buildkite-token", &["bkua_", "bkaa_", "bkaj_"], &DOTTED, 40..=ANY, "buildkite.com"),
    token("sonar-token", &["squ_", "sqp_", "sqa_"], &HEX, 40..=40, "sonarcloud.io"),
    token("pulumi-token", &["pul-"], &HEX, 40..=40, "pulumi.com"),
    token("terraform-token", &["atlasv1."], &PADDED, 60..=90, "terraform.io"),
    token("aws-access-key", &["AKIA", "ASIA", "ABIA", "ACCA"], &UPPER_DIGIT, 16..=16, "amazonaws.com"),
    token("aws-session-token", &["IQoJb3JpZ2lu", "FwoGZXIvYXdz"], &BASE64, 100..=ANY, "amazonaws.com"),
    token("aws-bedrock-key", &["ABSKQmVkcm9ja0FQSUtleS", "bedrock-api-key-"], &BASE64, 60..=ANY, "amazonaws.com"),
    token("google-api-key", &["AIza"], &TOKEN, 35..=35, "googleapis.com"),
    token("google-access-token", &["ya29."], &DOTTED, 30..=ANY, "googleapis.com"),
    token("google-client-secret", &["GOCSPX-"], &TOKEN, 28..=28, "googleapis.com"),
    token("alibaba-access-key", &["LTAI"], &ALNUM, 12..=20, "aliyuncs.com"),
    token("tencent-secret-id", &["AKID"], &ALNUM, 32..=32, "tencentcloudapi.com myqcloud.com"),
    token("digitalocean-token", &["dop_v1_", "doo_v1_", "dor_v1_"], &HEX, 64..=64, "digitalocean.com"),
    token("cloudflare-token", &["cfk_", "cfut_", "cfat_"], &ALNUM, 40..=56, "cloudflare.com"),
    token("heroku-token", &["HRKU-"], &TOKEN, 36..=80, "heroku.com"),
    token("netlify-token", &["nfp_", "nfc_", "nfo_", "nfu_", "nfb_"], &ALNUM, 36..=40, "netlify.com"),
    token("vercel-token", &["vcp_", "vci_", "vca_", "vcr_", "vck_"], &ALNUM, 24..=80, "vercel.com vercel.sh"),
    token("fly-token", &["fo1_", "fm1a_", "fm1r_", "fm2_"], &ANY_BASE64, 40..=ANY, "fly.io machines.dev"),
    token("render-key", &["rnd_"], &ALNUM, 28..=32, "render.com"),
    token("tailscale-key", &["tskey-"], &TOKEN, 24..=120, "tailscale.com"),
    token("openshift-token", &["sha256~"], &TOKEN, 43..=43, ""),
    token("vault-token", &["hvs.", "hvb.", "hvr."], &TOKEN, 24..=ANY, "hashicorp.cloud"),
    token("doppler-token", &["dp.pt.", "dp.st.", "dp.sa.", "dp.ct.", "dp.scim.", "dp.audit."],
        &DOTTED, 40..=100, "doppler.com"),
    token("onepassword-token", &["ops_eyJ"], &ANY_BASE64, 100..=ANY, "1password.com"),
    token("age-key", &["AGE-SECRET-KEY-1"], &UPPER_DIGIT, 58..=58, ""),
    token("databricks-token", &["dapi"], &HEX, 32..=32, "databricks.com azuredatabricks.net"),
    token("planetscale-token", &["pscale_tkn_", "pscale_pw_", "pscale_oauth_"],
        &DOTTED, 32..=64, "planetscale.com psdb.cloud"),
    token("supabase-token", &["sbp_", "sb_secret_"], &TOKEN, 30..=64, "supabase.com"),
    token("neon-key", &["napi_"], &LOWER_DIGIT, 60..=70, "neon.tech"),
    token("pinecone-key", &["pcsk_"], &WORD, 50..=100, "pinecone.io"),
    token("prefect-key", &["pnu_", "pnb_"], &ALNUM, 36..=36, "prefect.cloud"),
    token("anthropic-key", &["sk-ant-"], &TOKEN, 32..=255, "anthropic.com"),
    token("openrouter-key", &["sk-or-v1-"], &HEX, 64..=64, "openrouter.ai"),
    token("openai-key", &["sk-proj-", "sk-svcacct-", "sk-admin-"], &TOKEN, 32..=255, "openai.com"),
    token("model-api-key", &["sk-"], &TOKEN, 32..=200, "openai.com deepseek.com moonshot.cn aliyuncs.com"),
    token("hugging-face-token", &["hf_", "api_org_"], &ALNUM, 34..=40, "huggingface.co hf.co"),
    token("groq-key", &["gsk_"], &ALNUM, 48..=56, "groq.com"),
    token("xai-key", &["xai-"], &ALNUM, 70..=90, "x.ai"),
    token("perplexity-key", &["pplx-"], &ALNUM, 40..=56, "perplexity.ai"),
    token("replicate-token", &["r8_"], &ALNUM, 37..=40, "replicate.com"),
    token("nvidia-key", &["nvapi-"], &TOKEN, 60..=80, "nvidia.com"),
    token("langsmith-key", &["lsv2_pt_", "lsv2_sk_"], &WORD, 40..=48, "langchain.com"),
    token("tavily-key", &["tvly-"], &TOKEN, 30..=64, "tavily.com"),
    token("firecrawl-key", &["fc-"], &HEX, 32..=32, "firecrawl.dev"),
    token("apify-token", &["apify_api_"], &ALNUM, 36..=40, "apify.com"),
    token("stripe-key", &["sk_live_", "rk_live_", "sk_test_", "rk_test_", "sk_prod_", "rk_prod_"], &ALNUM, 20..=255, "stripe.com"),
    token("webhook-secret", &["whsec_"], &BASE64, 24..=100, ""),
    token("square-token", &["sq0atp-", "sq0csp-"], &TOKEN, 22..=50, "squareup.com"),
    token("shopify-token", &["shpat_", "shpca_", "shppa_", "shpss_"], &HEX, 32..=32, "shopify.com myshopify.com"),
    token("flutterwave-key", &["FLWSECK-", "FLWSECK_TEST-"], &TOKEN, 32..=40, "flutterwave.com"),
    token("shippo-token", &["shippo_live_", "shippo_test_"], &HEX, 40..=40, "goshippo.com"),
    token("easypost-key", &["EZAK", "EZTK"], &ALNUM, 54..=54, "easypost.com"),
    token("duffel-token", &["duffel_live_", "duffel_test_"], &TOKEN, 43..=43, "duffel.com"),
    token("slack-token", &["xoxb-", "xoxp-", "xoxa-", "xoxr-", "xoxs-", "xoxc-", "xoxe-", "xapp-"],
        &TOKEN, 24..=255, "slack.com"),
    token("twilio-key", &["SK"], &HEX, 32..=32, "twilio.com"),
    token("sendgrid-key", &["SG."], &DOTTED, 60..=70, "sendgrid.com"),
    token("mailgun-key", &["key-"], &HEX, 32..=32, "mailgun.net"),
    token("brevo-key", &["xkeysib-", "xsmtpsib-"], &TOKEN, 64..=90, "brevo.com"),
    token("notion-token", &["ntn_", "secret_"], &ALNUM, 43..=50, "notion.com"),
    token("linear-key", &["lin_api_", "lin_oauth_"], &ALNUM, 40..=64, "linear.app"),
    token("figma-token", &["figd_"], &TOKEN, 40..=60, "figma.com"),
    token("hubspot-token", &["pat-na1-", "pat-na2-", "pat-eu1-"], &TOKEN, 36..=36, "hubapi.com"),
    token("postman-key", &["PMAK-"], &TOKEN, 59..=59, "postman.com getpostman.com"),
    token("contentful-token", &["CFPAT-"], &TOKEN, 43..=64, "contentful.com"),
    token("typeform-token", &["tfp_"], &TOKEN, 50..=70, "typeform.com"),
    token("readme-key", &["rdme_"], &LOWER_DIGIT, 70..=70, "readme.com readme.io"),
    token("mapbox-token", &["sk.eyJ"], &DOTTED, 60..=ANY, "mapbox.com"),
    token("grafana-token", &["glsa_", "glc_"], &ANY_BASE64, 32..=ANY, "grafana.com grafana.net"),
    token("sentry-token", &["sntrys_", "sntryu_"], &ANY_BASE64, 60..=ANY, "sentry.io"),
    token("new-relic-key", &["NRAK-", "NRII-", "NRIQ-"], &TOKEN, 27..=32, "newrelic.com"),
    token("dynatrace-token", &["dt0c01.", "dt0s01.", "dt0s16."], &DOTTED, 70..=100, "dynatrace.com"),
    token("posthog-key", &["phx_"], &ALNUM, 40..=52, "posthog.com"),
    Format { shape: is_airtable, ..token("airtable-token", &["pat"], &DOTTED, 79..=79, "airtable.com") },
    Format { shape: is_discord, ..token("discord-token", &["MT", "Nj", "Nz", "OD", "OT"], &DOTTED, 57..=76, "discord.com") },
    Format { shape: is_signed, ..token("jwt", &["eyJ"], &DOTTED, 40..=ANY, "") },
];

const fn token(
    kind: &'static str,
    prefixes: &'static [&'static str],
    alphabet: &'static Class,
    length: RangeInclusive<usize>,
    domains: &'static str,
) -> Format {
    Format { kind, prefixes, alphabet, length, shape: |_| true, domains }
}

/// The token's id, then its secret in hex.
fn is_airtable(body: &[u8]) -> bool {
    ALNUM.run_end(body, 0) == 14 && body[14] == b'.' && HEX.run_end(body, 15) == body.len()
}

/// The bot's number in base64, a time and a signature.
fn is_discord(body: &[u8]) -> bool {
    let lengths: Vec<_> = body.split(|&byte| byte == b'.').map(<[u8]>::len).collect();
    matches!(lengths[..], [22..=26, 6, 27..=42])
}

/// Base64 of any JSON object starts as a JWT does. A credential has signed claims, or the five parts of an encrypted one.
fn is_signed(body: &[u8]) -> bool {
    let parts: Vec<&[u8]> = body.splitn(6, |&byte| byte == b'.').collect();
    match parts[..] {
        [_, _, _, _, tag] => tag.len() >= 16,
        [_, claims, signature, ..] => (claims.starts_with(b"ey") || claims.starts_with(b"ew")) && signature.len() >= 16,
        _ => false,
    }
}

/// For the first and the second byte of a prefix, the formats that allow each value, as bits.
static BY_BYTE: [[u128; 256]; 2] = {
    let (mut table, mut format) = ([[0; 256]; 2], 0);
    while format < FORMATS.len() {
        let mut index = 0;
        while index < FORMATS[format].prefixes.len() {
            let prefix = FORMATS[format].prefixes[index].as_bytes();
            table[0][prefix[0] as usize] |= 1 << format;
            table[1][prefix[1] as usize] |= 1 << format;
            index += 1;
        }
        format += 1;
    }
    table
};

#[test]
fn no_token_passes_for_a_plain_word() {
    for (format, prefix) in FORMATS.iter().flat_map(|format| format.prefixes.iter().map(move |prefix| (format, prefix)))
    {
        assert!(!super::is_plain_word(&format!("{prefix}{}", "a".repeat(*format.length.start()))), "{prefix}");
    }
}
