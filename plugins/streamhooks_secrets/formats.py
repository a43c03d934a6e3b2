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
    "age": r"AGE-SECRET-KEY-(?:PQ-)?1[0-9A-Z]{58,}",
    "anthropic": rf"sk-ant-[a-z]{{2,8}}\d\d-{_URL64}{{20,}}",
    "atlassian": rf"ATATT3{_URL64}{{100,}}(?:={_HEX}{{8}})?",
    "aws_access_key_id": r"(?:AKIA|ASIA|ABIA|ACCA|A3T[A-Z0-9])[A-Z0-9]{16}(?![A-Za-z0-9])",
    "aws_bedrock": rf"(?:ABSK{_BASE64}{{100,}}|bedrock-api-key-{_BASE64}{{28,}})={{0,2}}",
    "cerebras": r"csk-[a-z0-9]{40,}",
    "databricks": rf"dapi{_HEX}{{32,}}(?:-\d)?",
    "digitalocean": rf"do[opr]_v1_{_HEX}{{64,}}",
    "discord_webhook": rf"discord(?:app)?\.com/api/webhooks/\d{{17,20}}/{_URL64}{{60,}}",
    "docker": rf"dckr_(?:pat|oat)_{_URL64}{{24,}}",
    "doppler": rf"dp\.(?:pt|ct|sa|scim|audit|st(?:\.[a-z0-9_-]{{2,35}})?)\.{_ALNUM}{{40,}}",
    "figma": rf"figd_{_URL64}{{38,}}",
    "fly": rf"(?:fo1_{_URL64}{{43,}}|fm(?:1[ar]|2)_{_BASE64}{{100,}}={{0,3}})",
    "github": rf"(?:gh[pousr]_{_WORD}{{36,}}|github_pat_{_WORD}{{60,}})",
    "gitlab": (
        r"(?:gl(?:pat|oas|dt|rtr?|cbt|ptt|ft|imt|agent|soat|ffct|wt)-|GR1348941)"
        rf"{_URL64}{{20,}}(?:(?:\.[a-z0-9]{{2}})?\.[a-z0-9]{{9}})?"
    ),
    "google_api_key": rf"AIza{_URL64}{{35,}}",
    "google_oauth_secret": rf"GOCSPX-{_URL64}{{28,}}",
    "google_oauth_token": rf"ya29\.(?:[a-z]\.)?{_URL64}{{40,}}",
    "grafana": rf"(?:glsa_{_ALNUM}{{32}}_{_HEX}{{8,}}|glc_{_BASE64}{{32,}}={{0,3}})",
    "groq": rf"gsk_{_ALNUM}{{48,}}",
    "heroku": rf"HRKU-{_URL64}{{36,}}",
    "huggingface": rf"(?:hf|api_org)_{_ALNUM}{{34,}}",
    "langsmith": rf"lsv2_(?:pt|sk)_{_HEX}{{32}}_{_HEX}{{10,}}",
    "linear": rf"lin_(?:api|oauth)_{_ALNUM}{{40,}}",
    "netlify": rf"nf[pcoub]_{_ALNUM}{{36,}}",
    "notion": rf"ntn_{_ALNUM}{{40,}}",
    "npm": rf"npm_{_ALNUM}{{36,}}",
    "nvidia": rf"nvapi-{_URL64}{{60,}}",
    "openai": rf"sk-(?:(?:proj|svcacct|admin|None)-{_URL64}{{20,}}|{_ALNUM}{{32,}})",
    "openrouter": rf"sk-or-v1-{_HEX}{{64,}}",
    "perplexity": rf"pplx-{_ALNUM}{{48,}}",
    "planetscale": r"pscale_(?:tkn|pw|oauth)_[A-Za-z0-9_.=-]{31,}[A-Za-z0-9_=-]",
    "postman": rf"PMAK-{_HEX}{{24}}-{_HEX}{{34,}}",
    "pulumi": rf"pul-{_HEX}{{40,}}",
    "pypi": rf"pypi-AgE{_URL64}{{50,}}",
    "replicate": rf"r8_{_ALNUM}{{37,}}",
    "rubygems": rf"rubygems_{_HEX}{{48,}}",
    "sendgrid": rf"SG\.{_URL64}{{22}}\.{_URL64}{{43,}}",
    "sentry": rf"(?:sntryu_{_HEX}{{64,}}|sntrys_eyJ[A-Za-z0-9+/=_]{{60,}})",
    "shopify": rf"shp(?:at|ca|pa|ss)_{_HEX}{{32,}}",
    "slack": r"(?:xox[abceoprs]|xoxe\.xox[bp]|xapp)-\d[A-Za-z0-9-]{15,}",
    "slack_webhook": r"hooks\.slack\.com/(?:services|workflows|triggers)/[A-Za-z0-9/]{40,}",
    "square": rf"sq0(?:atp|csp)-{_URL64}{{22,}}",
    "stripe": rf"(?:[sr]k_(?:live|test|prod|org)_{_ALNUM}{{16,}}|whsec_{_BASE64}{{32,}}={{0,2}})",
    "supabase": rf"(?:sbp_(?:oauth_|v0_)?{_HEX}{{40,}}|sb_secret_{_URL64}{{22,}})",
    "tailscale": r"tskey-[a-z]{3,8}-[A-Za-z0-9]{6,20}-[A-Za-z0-9]{16,}",
    "twilio": rf"SK{_HEX}{{32}}(?![A-Za-z0-9])",
    "vault": rf"hv[sbr]\.{_URL64}{{24,}}",
    "xai": rf"xai-{_WORD}{{60,}}",
    "jwt": rf"eyJ{_URL64}{{10,}}={{0,2}}\.ey{_URL64}{{8,}}={{0,2}}(?:\.{_URL64}*={{0,2}})",
}

# Not in the middle of a word or of base64, but after a spelled-out escape or a terminal's colour.
_START = (
    r"(?:(?<![A-Za-z0-9])|(?<=\\[nrt])|(?<=%[23][0-9A-Da-d])"
    r"|(?<=[\[;]\dm)|(?<=[\[;]\d\dm)|(?<=\[[Km]))"
)

PREFIXED = {name: _START + pattern for name, pattern in _FORMATS.items()}
