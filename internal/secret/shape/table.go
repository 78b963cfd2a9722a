package shape

const (
	alnum   = `[0-9A-Za-z]`
	lower   = `[0-9a-z]`
	upper   = `[0-9A-Z]`
	hex     = `[0-9a-f]`
	urlSafe = `[\w-]`
	base64  = `[0-9A-Za-z+/]`
	base58  = `[1-9A-HJ-NP-Za-km-z]`
	uuid    = hex + `{8}-` + hex + `{4}-` + hex + `{4}-` + hex + `{4}-` + hex + `{12}`
	jwtTail = urlSafe + `{10,}\.eyJ` + urlSafe + `{10,}\.` + urlSafe + `{40,}`
	// GitLab's routable tokens end in a version, a length and a checksum.
	gitlab = urlSafe + `{27,300}\.(?:` + lower + `{2}\.)?` + lower + `{9}|` + urlSafe + `{20}`
)

var core = []*Shape{
	// Model providers and agents
	token("anthropic", "Anthropic API key", "sk-ant-api", `\d\d-(?:`+urlSafe+`{93}AA|`+urlSafe+`{80,})`),
	token("anthropic-admin", "Anthropic admin key", "sk-ant-admin", `\d\d-(?:`+urlSafe+`{93}AA|`+urlSafe+`{80,})`),
	token("anthropic-oauth", "Anthropic OAuth access token", "sk-ant-oat", `\d\d-(?:`+urlSafe+`{93}AA|`+urlSafe+`{80,})`),
	token("anthropic-refresh", "Anthropic OAuth refresh token", "sk-ant-ort", `\d\d-(?:`+urlSafe+`{93}AA|`+urlSafe+`{40,})`),
	token("openai", "OpenAI API key", "sk-proj- sk-svcacct- sk-admin- sk-None- sk-service-",
		urlSafe+`{74}T3BlbkFJ`+urlSafe+`{74}|`+urlSafe+`{20,}T3BlbkFJ`+urlSafe+`{20,}`),
	token("openai-legacy", "OpenAI user key", "sk-", alnum+`{20}T3BlbkFJ`+alnum+`{20}|`+urlSafe+`{20,100}T3BlbkFJ`+urlSafe+`{20,}`),
	token("openrouter", "OpenRouter API key", "sk-or-v1-", hex+`{64}`),
	token("google", "Google API key", "AIzaSy", urlSafe+`{33}`),
	token("google-other", "Google API key", "AIza", urlSafe+`{35}`),
	token("google-access", "Google OAuth access token", "ya29.", `(?:[a-z]\.)?`+urlSafe+`{50,}`),
	token("google-refresh", "Google OAuth refresh token", "1//0", urlSafe+`{40,}`),
	token("google-client", "Google OAuth client secret", "GOCSPX-", urlSafe+`{28}`).as(Publishable),
	token("huggingface", "Hugging Face token", "hf_ api_org_", alnum+`{34}`),
	token("groq", "Groq API key", "gsk_", alnum+`{52}`),
	token("xai", "xAI API key", "xai-", alnum+`{80}`),
	token("perplexity", "Perplexity API key", "pplx-", alnum+`{48}`),
	token("replicate", "Replicate API token", "r8_", alnum+`{37}`),
	token("nvidia", "NVIDIA API key", "nvapi-", urlSafe+`{60,70}`),
	token("langsmith", "LangSmith API key", "lsv2_pt_ lsv2_sk_", hex+`{32}_`+hex+`{10}`),
	token("pinecone", "Pinecone API key", "pcsk_", alnum+`{5,6}_`+alnum+`{63}`),
	token("tavily", "Tavily API key", "tvly-dev- tvly-prod- tvly-", alnum+`{32}`),
	token("bedrock", "Amazon Bedrock API key", "ABSKQmVkcm9ja0FQSUtleS bedrock-api-key-YmVkcm9jay5hbWF6b25hd3MuY29t", base64+`{80,}={0,2}`),
	token("sourcegraph", "Sourcegraph token", "sgp_", `(?:`+hex+`{16}_|local_)?`+hex+`{40}`),

	// Code hosts and CI
	token("github", "GitHub token", "ghp_", alnum+`{36}`),
	token("github-oauth", "GitHub OAuth token", "gho_", alnum+`{36}`),
	token("github-app", "GitHub App token", "ghu_ ghs_", alnum+`{36}`),
	token("github-refresh", "GitHub refresh token", "ghr_", alnum+`{76}|`+alnum+`{36}`),
	token("github-fine-grained", "GitHub fine-grained token", "github_pat_", alnum+`{22}_`+alnum+`{59}|\w{82}`),
	token("gitlab", "GitLab token", "glpat-", gitlab),
	token("gitlab-deploy", "GitLab deploy token", "gldt-", gitlab),
	token("gitlab-runner", "GitLab runner token", "glrt- GR1348941", gitlab),
	token("gitlab-job", "GitLab job token", "glcbt-", alnum+`{1,5}_`+urlSafe+`{20}`),
	token("gitlab-trigger", "GitLab trigger token", "glptt-", hex+`{40}|`+urlSafe+`{20}`),
	token("gitlab-agent", "GitLab agent token", "glagent-", urlSafe+`{50}`),
	token("gitlab-oauth", "GitLab application secret", "gloas-", urlSafe+`{64}`),
	token("atlassian", "Atlassian or Bitbucket token", "ATATT3 ATCTT3", urlSafe+`{150,}=`+upper+`{8}`),
	token("circleci", "CircleCI token", "CCIPAT_", alnum+`{22}_`+hex+`{40}`),
	token("buildkite", "Buildkite token", "bkua_", lower+`{40}`),

	// Package registries
	token("npm", "npm token", "npm_", alnum+`{36}`),
	token("pypi", "PyPI token", "pypi-AgEIcHlwaS5vcmc pypi-AgENdGVzdC5weXBpLm9yZw", urlSafe+`{50,}`),
	token("rubygems", "RubyGems API key", "rubygems_", hex+`{48}`),
	token("nuget", "NuGet API key", "oy2", `[a-z2-7]{43}`),
	token("clojars", "Clojars token", "CLOJARS_", lower+`{60}`),
	token("docker-hub", "Docker Hub token", "dckr_pat_ dckr_oat_", urlSafe+`{27}`),
	token("artifactory", "JFrog Artifactory token", "AKCp", alnum+`{69}`),
	token("artifactory-reference", "JFrog reference token", "cmVmdGtuOjAx", alnum+`{52}`),

	// Clouds and infrastructure
	token("aws-key-id", "AWS access key ID", "AKIA ASIA", `[A-Z2-7]{16}`),
	token("azure-client", "Microsoft Entra client secret", "7Q~ 8Q~", `[\w~.-]{31,34}`).after(3),
	token("azure-storage", "Azure Storage key", "+ASt", azure64).after(76),
	token("azure", "Azure service key", "JQQJ99", alnum+`{26}`).after(52),
	token("alibaba-key-id", "Alibaba Cloud access key ID", "LTAI", alnum+`{20}`),
	token("digitalocean", "DigitalOcean token", "dop_v1_ doo_v1_ dor_v1_", hex+`{64}`),
	token("heroku", "Heroku API key", "HRKU-", `AA`+urlSafe+`{58}|`+uuid),
	token("fly", "Fly.io token", "fm2_ fm1r_ fm1a_", base64+`{100,}={0,2}`),
	token("netlify", "Netlify token", "nfp_", alnum+`{36}`),
	token("openshift", "OpenShift token", "sha256~", urlSafe+`{43}`),
	token("terraform", "HCP Terraform token", ".atlasv1.", urlSafe+`{60,}`).after(14),
	token("pulumi", "Pulumi token", "pul-", hex+`{40}`),
	token("vault", "Vault token", "hvs. hvb.", urlSafe+`{24,}`),
	token("doppler", "Doppler token", "dp.pt. dp.st. dp.ct. dp.sa.", `(?:[a-z0-9_-]{2,35}\.)?`+alnum+`{40,44}`),
	token("1password", "1Password service account token", "ops_eyJ", `[\w+/-]{250,}={0,2}`),
	token("tailscale", "Tailscale key", "tskey-auth- tskey-api- tskey-client-", alnum+`{8,20}-`+alnum+`{24,}`),
	token("age", "age secret key", "AGE-SECRET-KEY-1", `[02-9AC-HJ-NP-Z]{58}`).as(Publishable),

	// Chat, mail and work tools
	token("slack", "Slack token", "xoxb- xoxp- xoxa- xoxr- xoxs-", `(?:\d{8,14}-){1,3}`+alnum+`{18,}`),
	token("slack-app", "Slack app token", "xapp-", `\d-`+upper+`{9,13}-\d{10,14}-`+hex+`{64}`),
	token("slack-rotating", "Slack rotating token", "xoxe.xoxb- xoxe.xoxp- xoxe-", `\d-`+alnum+`{140,}`),
	token("slack-webhook", "Slack webhook", "hooks.slack.com/services/", `T`+upper+`{8,12}/B`+upper+`{8,12}/`+alnum+`{24}`),
	token("discord-webhook", "Discord webhook", "discord.com/api/webhooks/ discordapp.com/api/webhooks/", `\d{17,20}/`+urlSafe+`{68}`),
	token("sendgrid", "SendGrid API key", "SG.", urlSafe+`{22}\.`+urlSafe+`{43}`),
	token("brevo", "Brevo API key", "xkeysib-", hex+`{64}-`+alnum+`{16}`),
	token("linear", "Linear API key", "lin_api_", alnum+`{40}`),
	token("notion", "Notion token", "ntn_", `\d{11}`+alnum+`{35}`),
	token("figma", "Figma token", "figd_", urlSafe+`{40}`),
	token("postman", "Postman API key", "PMAK-", hex+`{24}-`+hex+`{34}`),

	// Payments
	token("stripe", "Stripe key", "sk_live_ rk_live_", alnum+`{99}|`+alnum+`{24}`),
	token("stripe-test", "Stripe test key", "sk_test_ rk_test_", alnum+`{99}|`+alnum+`{24}`).as(Sandbox),
	token("stripe-webhook", "webhook signing secret", "whsec_", base64+`{32}`).as(Publishable),
	token("square", "Square token", "sq0atp- sq0csp-", urlSafe+`{43}|`+urlSafe+`{22}`),
	token("shopify", "Shopify token", "shpat_ shpca_ shppa_ shpss_", `[0-9A-Fa-f]{32}`),

	// Databases and monitoring
	token("planetscale", "PlanetScale credential", "pscale_tkn_ pscale_pw_ pscale_oauth_", urlSafe+`{32,64}`),
	token("supabase", "Supabase token", "sbp_", hex+`{40}`),
	token("supabase-secret", "Supabase secret key", "sb_secret_", urlSafe+`{31}`),
	token("databricks", "Databricks token", "dapi", hex+`{32}`),
	token("grafana", "Grafana service account token", "glsa_", alnum+`{32}_`+hex+`{8}`),
	token("grafana-cloud", "Grafana Cloud token", "glc_eyJ", base64+`{60,}={0,2}`),
	token("sentry", "Sentry user token", "sntryu_", hex+`{64}`),
	token("sentry-org", "Sentry organisation token", "sntrys_eyJ", base64+`{40,}={0,2}_`+base64+`{43}`),
	token("new-relic", "New Relic user key", "NRAK-", upper+`{27}`),
	token("dynatrace", "Dynatrace token", "dt0c01.", upper+`{24}\.`+upper+`{64}`),

	token("jwt", "signed JSON Web Token", "eyJhbGci eyJ0eXAi eyJraWQi", jwtTail).as(Publishable),
}
