"""Keys that a vendor marks with a prefix.

Lengths are lower bounds, since vendors lengthen their keys without notice.
"""

_HEX = "[0-9a-fA-F]"
_ALNUM = "[A-Za-z0-9]"
_WORD = "[A-Za-z0-9_]"
_URL64 = "[A-Za-z0-9_-]"
_BASE64 = "[A-Za-z0-9+/]"

_FORMATS = {
    "1password": r"ops_eyJ[A-Za-z0-9+/_-]{100,}={0,3}",
    "1password_secret_key": r"A3-[A-Z0-9]{6}-[A-Z0-9]{6}-?[A-Z0-9]{5}(?:-[A-Z0-9]{5}){3}",
    "age": r"AGE-SECRET-KEY-(?:PQ-)?1[0-9A-Z]{58,}",
    "anthropic": rf"sk-ant-[a-z]{{2,8}}\d\d-{_URL64}{{20,}}",
    "artifactory": rf"(?:AKCp{_ALNUM}{{69,}}|cmVmd{_ALNUM}{{59,}})",
    "atlassian": rf"ATATT3{_URL64}{{100,}}(?:={_HEX}{{8}})?",
    "aws_access_key_id": r"(?:AKIA|ASIA|ABIA|ACCA|A3T[A-Z0-9])[A-Z0-9]{16}(?![A-Za-z0-9])",
    "aws_bedrock": rf"(?:ABSK{_BASE64}{{100,}}|bedrock-api-key-{_BASE64}{{28,}})={{0,2}}",
    "cerebras": r"csk-[a-z0-9]{40,}",
    "clickhouse": rf"4b1d{_ALNUM}{{38}}(?!{_ALNUM})",
    "clojars": rf"CLOJARS_{_ALNUM}{{60,}}",
    "cloudflare_origin_ca": rf"v1\.0-{_HEX}{{24}}-{_HEX}{{146,}}",
    "databricks": rf"dapi{_HEX}{{32,}}(?:-\d)?",
    "digitalocean": rf"do[opr]_v1_{_HEX}{{64,}}",
    "discord_webhook": rf"discord(?:app)?\.com/api/webhooks/\d{{17,20}}/{_URL64}{{60,}}",
    "docker": rf"dckr_(?:pat|oat)_{_URL64}{{24,}}",
    "doppler": rf"dp\.(?:pt|ct|sa|scim|audit|st(?:\.[a-z0-9_-]{{2,35}})?)\.{_ALNUM}{{40,}}",
    "facebook": rf"[0-9]{{15,16}}[|%]{_URL64}{{27,}}",
    "figma": rf"figd_{_URL64}{{38,}}",
    "fly": rf"(?:fo1_{_URL64}{{43,}}|fm(?:1[ar]|2)_{_BASE64}{{100,}}={{0,3}})",
    "github": rf"(?:gh[pousr]_{_WORD}{{36,}}|github_pat_{_WORD}{{60,}})",
    "gitlab": (
        r"(?:gl(?:pat|oas|dt|rtr?|cbt|ptt|ft|imt|agent|soat|ffct|wt)-|GR1348941)"
        rf"{_URL64}{{20,}}(?:(?:\.[a-z0-9]{{2}})?\.[a-z0-9]{{9}})?"
    ),
    "gitlab_session": rf"_gitlab_session={_ALNUM}{{32,}}",
    "google_api_key": rf"(?:AIza{_URL64}{{35,}}|AQ\.{_URL64}{{30,}})",
    "google_oauth_secret": rf"GOCSPX-{_URL64}{{28,}}",
    "google_oauth_token": rf"ya29\.(?:[a-z]\.)?{_URL64}{{40,}}",
    "grafana": rf"(?:glsa_{_ALNUM}{{32}}_{_HEX}{{8,}}|glc_{_BASE64}{{32,}}={{0,3}})",
    "grafana_api_key": rf"eyJrIjoi{_BASE64}{{70,}}={{0,3}}",
    "groq": rf"gsk_{_ALNUM}{{48,}}",
    "harness": rf"[ps]at\.{_URL64}{{22}}\.{_ALNUM}{{24}}\.{_ALNUM}{{20,}}",
    "heroku": rf"HRKU-{_URL64}{{36,}}",
    "huggingface": rf"(?:hf|api_org)_{_ALNUM}{{34,}}",
    "infracost": rf"ico-{_ALNUM}{{32,}}",
    "langsmith": rf"lsv2_(?:pt|sk)_{_HEX}{{32}}_{_HEX}{{10,}}",
    "linear": rf"lin_(?:api|oauth)_{_ALNUM}{{40,}}",
    "netlify": rf"nf[pcoub]_{_ALNUM}{{36,}}",
    "notion": rf"ntn_{_ALNUM}{{40,}}",
    "npm": rf"npm_{_ALNUM}{{36,}}",
    "nvidia": rf"nvapi-{_URL64}{{60,}}",
    "octopus": r"API-[A-Z0-9]{26,}",
    "openai": rf"sk-(?:(?:proj|svcacct|admin|None)-{_URL64}{{20,}}|{_ALNUM}{{32,}})",
    "openrouter": rf"sk-or-v1-{_HEX}{{64,}}",
    "openshift": rf"sha256~{_URL64}{{43,}}",
    "perplexity": rf"pplx-{_ALNUM}{{48,}}",
    "planetscale": r"pscale_(?:tkn|pw|oauth)_[A-Za-z0-9_.=-]{31,}[A-Za-z0-9_=-]",
    "postman": rf"PMAK-{_HEX}{{24}}-{_HEX}{{34,}}",
    "prefect": rf"pn[ub]_{_ALNUM}{{36,}}",
    "pulumi": rf"pul-{_HEX}{{40,}}",
    "pypi": rf"pypi-AgE{_URL64}{{50,}}",
    "readme": r"rdme_[a-z0-9]{70,}",
    "replicate": rf"r8_{_ALNUM}{{37,}}",
    "rubygems": rf"rubygems_{_HEX}{{48,}}",
    "scalingo": rf"tk-us-{_URL64}{{48,}}",
    "sendgrid": rf"SG\.{_URL64}{{22}}\.{_URL64}{{43,}}",
    "sentry": rf"(?:sntryu_{_HEX}{{64,}}|sntrys_eyJ[A-Za-z0-9+/=_]{{60,}})",
    "settlemint": rf"sm_[aps]at_{_ALNUM}{{16,}}",
    "shippo": rf"shippo_(?:live|test)_{_HEX}{{40,}}",
    "shopify": rf"shp(?:at|ca|pa|ss)_{_HEX}{{32,}}",
    "slack": r"(?:xox[abceoprs]|xoxe\.xox[bp]|xapp)-\d[A-Za-z0-9-]{15,}",
    "slack_webhook": r"hooks\.slack\.com/(?:services|workflows|triggers)/[A-Za-z0-9/]{40,}",
    "sourcegraph": rf"sgp_(?:{_HEX}{{16}}_|local_)?{_HEX}{{40,}}",
    "square": rf"sq0(?:atp|csp)-{_URL64}{{22,}}",
    "stripe": rf"(?:[sr]k_(?:live|test|prod|org)_{_ALNUM}{{16,}}|whsec_{_BASE64}{{32,}}={{0,2}})",
    "supabase": rf"(?:sbp_(?:oauth_|v0_)?{_HEX}{{40,}}|sb_secret_{_URL64}{{22,}})",
    "tailscale": r"tskey-[a-z]{3,8}-[A-Za-z0-9]{6,20}-[A-Za-z0-9]{16,}",
    "teams_webhook": r"webhook\.office\.com/webhookb2/[a-z0-9-]{36}@[A-Za-z0-9/_-]{100,}",
    "twilio": rf"SK{_HEX}{{32}}(?![A-Za-z0-9])",
    "vault": rf"hv[sbr]\.{_URL64}{{24,}}",
    "xai": rf"xai-{_WORD}{{60,}}",
    "jwt": rf"eyJ{_URL64}{{10,}}={{0,2}}\.ey{_URL64}{{8,}}={{0,2}}(?:\.{_URL64}*={{0,2}})",
    "jwt_base64": rf"ZXlK{_BASE64}{{60,}}={{0,2}}",
}

# These have their mark after a few random characters: the head, its length, and the rest.
_MARKED_INSIDE = {
    "azure_client_secret": (
        "[A-Za-z0-9_~.-]",
        3,
        r"[0-9]Q~[A-Za-z0-9_~.-]{31}(?:[A-Za-z0-9_~.-]{0,2}[A-Za-z0-9_~-])?",
    ),
    "maxmind": (_ALNUM, 6, rf"_{_ALNUM}{{29}}_mmk"),
    "terraform": (_ALNUM, 14, r"\.atlasv1\.[A-Za-z0-9_=-]{60,}"),
}

# Not in the middle of a word or of base64, but after a spelled-out escape or a terminal's colour.
_START = (
    r"(?:(?<![A-Za-z0-9])|(?<=\\[nrt])|(?<=%[23][0-9A-Da-d])"
    r"|(?<=[\[;]\dm)|(?<=[\[;]\d\dm)|(?<=\[[Km]))"
)

# Any word may be such a head, and to hold every word would delay all text. So the head is taken
# only where a value begins. Elsewhere it is let through, and is of no use without the rest.
_VALUE_START = r"""(?:(?<=\w=)|(?<==["'])|(?<=[:=] ["'])|(?<=":")|(?<= `)|(?<=Bearer ))"""

PREFIXED = {name: _START + pattern for name, pattern in _FORMATS.items()} | {
    name: rf"(?:{_VALUE_START}{head}{{{length}}}|(?<={head}{{{length}}})){rest}"
    for name, (head, length, rest) in _MARKED_INSIDE.items()
}
