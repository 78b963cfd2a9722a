package registry

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/remote/transport"

	"github.com/imgharden/imgharden/internal/base/fault"
)

// A login answers the challenges of one registry. No other host sees what it adds to a request.
type login struct {
	host        string
	wire        *wire
	credentials *authn.AuthConfig

	mu        sync.Mutex
	challenge transport.Challenge
	scopes    []string
	header    string
	// renewAt is zero for a header that does not expire.
	renewAt time.Time
}

// need widens the rights that the next token is asked for.
func (l *login) need(scopes ...string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, scope := range scopes {
		if scope != "" && !slices.Contains(l.scopes, scope) {
			// Some token servers read only the first scope, so the newest goes there.
			l.scopes = slices.Insert(l.scopes, 0, scope)
			l.header = ""
		}
	}
}

func (l *login) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.URL.Host != l.host && request.URL.Host+":443" != l.host && request.URL.Host != l.host+":443" {
		return l.wire.RoundTrip(request)
	}
	response, err := l.sendAuthorised(request)
	if err != nil || response.StatusCode != http.StatusUnauthorized {
		return response, err
	}
	// The token has expired, or the registry asks for a login only now.
	challenge, ok := parseChallenge(response.Header.Values("WWW-Authenticate"))
	if !ok {
		return response, nil
	}
	l.mu.Lock()
	l.challenge = challenge
	l.header = ""
	l.mu.Unlock()
	l.need(strings.Fields(challenge.Parameters["scope"])...)
	again, ok := replay(request)
	if !ok {
		return response, nil
	}
	response.Body.Close()
	return l.sendAuthorised(again)
}

func (l *login) sendAuthorised(request *http.Request) (*http.Response, error) {
	header, err := l.authorization(request.Context())
	if err != nil {
		if request.Body != nil {
			request.Body.Close()
		}
		return nil, err
	}
	if header != "" {
		request = request.Clone(request.Context())
		request.Header.Set("Authorization", header)
	}
	return l.wire.RoundTrip(request)
}

func (l *login) authorization(ctx context.Context) (string, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.renewAt.IsZero() && time.Now().After(l.renewAt) {
		l.header = ""
	}
	switch c := l.credentials; {
	case l.header != "":
	case c != nil && c.RegistryToken != "":
		l.header = "Bearer " + c.RegistryToken
	case strings.EqualFold(l.challenge.Scheme, "bearer"):
		token, err := l.exchange(ctx)
		if err != nil {
			return "", err
		}
		l.header = "Bearer " + token
	case c != nil && c.Password != "":
		l.header = "Basic " + base64.StdEncoding.EncodeToString([]byte(c.Username+":"+c.Password))
	}
	return l.header, nil
}

func (l *login) exchange(ctx context.Context) (string, error) {
	unusable := fault.WithHint(errors.New("the registry's token service is not usable"), "see the registry's log")
	realm, err := url.Parse(l.challenge.Parameters["realm"])
	if err != nil || realm.Host == "" {
		return "", unusable
	}
	// The library would refuse a realm at a private address unless it is the registry's own, and
	// self-hosted registries have such realms. The wire judges the address instead.
	issuer, err := name.NewRegistry(realm.Host)
	if err != nil {
		return "", unusable
	}
	challenge := transport.Challenge{Scheme: "bearer", Parameters: l.challenge.Parameters, Insecure: true}
	identity := authn.Anonymous
	if l.credentials != nil {
		identity = authn.FromConfig(*l.credentials)
	}
	token, err := transport.Exchange(ctx, issuer, identity, l.wire, l.scopes, &challenge)
	if _, sent := errors.AsType[*url.Error](err); sent {
		return "", withoutURL(err)
	}
	if _, answered := errors.AsType[*transport.Error](err); answered {
		return "", refusalOf(err, nil)
	}
	if err != nil { // The message would quote the answer, and with it any other token.
		return "", unusable
	}
	// Some registries answer an expired token with 400, and no new challenge. A minute is the protocol's default.
	lifetime := seconds(int64(cmp.Or(max(token.ExpiresIn, 0), 60)))
	l.renewAt = time.Now().Add(lifetime - lifetime/10)
	return cmp.Or(token.AccessToken, token.Token), nil
}

var challengeParameter = regexp.MustCompile(`(\w+)\s*=\s*(?:"([^"]*)"|([^\s,]+))`)

func parseChallenge(headers []string) (transport.Challenge, bool) {
	for _, header := range headers {
		scheme, rest, _ := strings.Cut(header, " ")
		if !strings.EqualFold(scheme, "bearer") && !strings.EqualFold(scheme, "basic") {
			continue
		}
		challenge := transport.Challenge{Scheme: scheme, Parameters: map[string]string{}}
		for _, match := range challengeParameter.FindAllStringSubmatch(rest, -1) {
			challenge.Parameters[strings.ToLower(match[1])] = match[2] + match[3]
		}
		return challenge, true
	}
	return transport.Challenge{}, false
}
