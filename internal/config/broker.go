package config

import (
	"net"
	"net/netip"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/postern/postern/internal/spec"
	"github.com/postern/postern/internal/yamlread"
)

// readBroker parses the part of a URL after "://". It does not use url.Parse, which cannot read a list of hosts.
func (l *Loader) readBroker(o yamlread.Object, kind spec.BrokerKind, rest string) *spec.Broker {
	v := urlSetting(o)
	var user *url.Userinfo
	// The last @ ends the credentials. Otherwise part of a password with a slash in it could be read as a host or a
	// topic, and shown in an error.
	if at := strings.LastIndex(rest, "@"); at >= 0 {
		user, rest = readUserinfo(v, rest[:at]), rest[at+1:]
	}
	hosts, topic, _ := strings.Cut(rest, "/")
	b := &spec.Broker{Kind: kind, Topic: topic, TLS: l.readBrokerTLS(o.Get("tls"))}
	if strings.ContainsAny(rest, "?#") {
		v.Errorf("takes nothing after ? or #; write settings such as tls beside url")
	}
	if kind == spec.NATS {
		b.Servers, b.Login = readServers(v, hosts, "4222"), l.readNATSLogin(o, user)
		checkSubject(v, topic)
	} else {
		b.Servers, b.Login = readServers(v, hosts, "9092"), l.readKafkaLogin(o, user)
		checkTopic(v, topic)
	}
	if b.TLS == nil && sendsSecret(b.Login) && slices.ContainsFunc(b.Servers, isRemote) {
		v.Warnf("the password or token would cross the network unencrypted; set tls: true")
	}
	return b
}

func isRemote(server string) bool {
	host, _, _ := net.SplitHostPort(server)
	return !spec.IsLoopback(host)
}

func readUserinfo(v yamlread.Value, text string) *url.Userinfo {
	u, err := url.Parse("//" + text + "@host")
	if err != nil || strings.ContainsAny(text, "/?#@") || u.User.Username() == "" {
		v.Errorf("the part before @ is not a percent-encoded login; give it once, " +
			"or use the settings username and password, which need no encoding")
		return nil
	}
	return u.User
}

var (
	hostName = regexp.MustCompile(`^[A-Za-z0-9_][A-Za-z0-9_.-]*$`)
	// A subject that starts with $ is one of the server's own APIs.
	natsSubject = regexp.MustCompile(`^[^$./\pZ\pC][^./\pZ\pC]*(\.[^./\pZ\pC]+)*$`)
	kafkaTopic  = regexp.MustCompile(`^[A-Za-z0-9._-]{1,249}$`)
)

func readServers(v yamlread.Value, hosts, defaultPort string) []string {
	var servers []string
	for server := range strings.SplitSeq(hosts, ",") {
		if !strings.Contains(server, ":") || strings.HasSuffix(server, "]") {
			server += ":" + defaultPort
		}
		host, port, _ := net.SplitHostPort(server)
		_, notAddress := netip.ParseAddr(host)
		n, err := strconv.ParseUint(port, 10, 16)
		if err != nil || n == 0 || notAddress != nil && !hostName.MatchString(host) {
			v.Errorf("must name its servers as host or host:port, with only a comma between them")
			return nil
		}
		servers = append(servers, net.JoinHostPort(host, port))
	}
	return servers
}

// maxSubject leaves room in the server's protocol line of 4 KiB.
const maxSubject = 1024

func checkSubject(v yamlread.Value, subject string) {
	switch {
	case subject == "":
		v.Errorf("must end with the subject, as in nats://127.0.0.1:4222/payments.shop")
	case strings.ContainsAny(subject, "*>"):
		v.Errorf("has a wildcard in its subject; name the one subject to publish to")
	case len(subject) > maxSubject || !natsSubject.MatchString(subject):
		v.Errorf("its subject must be words joined by single dots, "+
			"with no space, slash or leading $, in at most %d bytes", maxSubject)
	}
}

func checkTopic(v yamlread.Value, topic string) {
	switch {
	case topic == "":
		v.Errorf("must end with the topic, as in kafka://127.0.0.1:9092/payments")
	case topic == "." || topic == ".." || !kafkaTopic.MatchString(topic):
		v.Errorf("its topic must be a name of at most 249 letters, digits, dots, hyphens and underscores")
	}
}
