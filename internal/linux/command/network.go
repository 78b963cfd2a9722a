package command

import (
	"path"
	"slices"
	"strings"

	"github.com/imgharden/imgharden/internal/linux/argv"
)

// tableOptions are those of iptables and its usual extensions that take a value.
const tableOptions = `A C D I N P R X d i j m o p s t append destination destination-port dport dports jump match
	protocol source source-port sport sports state ctstate uid-owner gid-owner to-port to-ports to-destination
	comment log-prefix reject-with limit`

var networkRows = map[string]row{
	"iptables ip6tables arptables ebtables": {anyOption: true, unsafe: "M modprobe", valued: tableOptions, output: Facts},
	"iptables-restore ip6tables-restore":    {anyOption: true, unsafe: "M modprobe", output: Silence, operands: readsAll},
	"iptables-save ip6tables-save":          {flags: "c counters", valued: "t table", writes: "f file", output: Facts},
	"nft":                                   {anyOption: true, reads: "f file", output: Facts},
	"ipset":                                 {anyOption: true, output: Facts, operands: ipset},
	"ip":                                    {anyOption: true, output: Facts, operands: ip},
	"ufw": {
		anyOption: true, settings: "/etc/ufw/** /etc/default/ufw", helpers: true,
	},
	"dig host nslookup route ifconfig arp conntrack": {anyOption: true, output: Facts},
	"ss": {anyOption: true, unsafe: "D diag"},
	"nc ncat": {
		flags: "z v n u 4 6", valued: "w",
		operands: func(c *Command) {
			if !c.Has("z") {
				c.gap("a connection that carries data")
			}
		},
	},
	"curl": {
		flags: `4 6 f g i I k L n N O q s S v compressed fail fail-with-body head http1.1 insecure location no-progress-meter
			remote-name retry-all-errors retry-connrefused show-error silent tlsv1.2 verbose`,
		valued: `A d H m u w x X connect-timeout data data-binary data-raw header json max-time noproxy output-dir proto proxy
			request resolve retry retry-delay unix-socket user user-agent write-out o output`,
		reads: "cacert", obeys: "K config", settings: "~/.curlrc ~/.config/curlrc", output: Download, operands: curl,
	},
	"wget": {
		flags:  "4 6 c n q v S no-check-certificate no-verbose quiet spider server-response",
		valued: "O P t T U directory-prefix header output-document timeout tries user-agent", settings: "/etc/wgetrc ~/.wgetrc",
		output: Download, operands: wget,
	},
	"ssh-keyscan": {anyOption: true},
	"ssh-agent": {
		flags: "s", valued: "t", output: Facts,
		operands: func(c *Command) {
			if len(c.Operands) > 0 {
				c.gap("a command of its own")
			}
		},
	},
	"ssh-keygen": {
		flags: "A l q y", valued: "b C f N P t",
		operands: func(c *Command) {
			switch file := c.Options.Value("f"); {
			case c.Has("l y"), c.Has("A") && file.Text == "":
			case c.Has("A"):
				c.write(Overwrite, none, file.Plus(argv.Literal("/etc/ssh/ssh_host_key")))
			case file.Text == "":
				c.gap("a key without -f")
			default:
				c.write(Overwrite, none, file, file.Plus(argv.Literal(".pub")))
			}
		},
	},
	"openssl": {anyOption: true, settings: "/etc/ssl/openssl.cnf", operands: openssl},
}

// The tools of iproute2 and ipset take long options with one dash, so their words are read here.

func ipset(c *Command) {
	for i, arg := range c.Args {
		if listed("-f -file", arg.Text) {
			c.write(Overwrite, none, argv.Nth(c.Args, i+1))
		}
		// One word cannot be both -file and its value.
		if !arg.Inert() && (arg.Many || i < len(c.Args)-1) {
			c.Orders = append(c.Orders, arg)
		}
	}
}

func ip(c *Command) {
	const objects = "a addr address l link r ro route rule n neigh neighbour"
	if !listed(objects, c.Verb()) || slices.ContainsFunc(c.Args, func(v argv.Value) bool { return strings.HasPrefix(v.Text, "-ba") }) {
		c.gap("ip " + argv.Nth(c.Operands, 0).String())
	}
	for _, arg := range c.Args {
		if arg.Text == c.Verb() {
			break
		}
		if !arg.Inert() {
			c.Orders = append(c.Orders, arg)
		}
	}
}

func curl(c *Command) {
	c.write(Overwrite, none, c.Options.All("o output")...)
	if c.Has("O remote-name") {
		c.saveByAddress(c.Options.Value("output-dir"))
	}
}

func wget(c *Command) {
	if c.Has("O output-document") {
		c.write(Overwrite, none, c.Options.Value("O output-document"))
	} else if !c.Has("spider") {
		c.saveByAddress(c.Options.Value("P directory-prefix"))
	}
}

func (c *Command) saveByAddress(dir argv.Value) {
	if dir.Text == "" {
		dir = argv.Literal(".")
	}
	for _, address := range c.Operands {
		c.write(Overwrite, none, dir.Inside(address.Part(path.Base(address.Text))))
	}
}

func openssl(c *Command) {
	const safe = `-hex -base64 -1 -5 -6 -salt -stdin -x509 -new -newkey -nodes -noenc -days -subj -addext -in -key -noout -text
		-sha256 -algorithm -pkeyopt -req -signkey -pubout -batch`
	if !listed("rand passwd req x509 genrsa genpkey rsa dgst sha256 base64 version", argv.Nth(c.Args, 0).Text) {
		c.gap("openssl " + argv.Nth(c.Args, 0).String())
	}
	for i, arg := range c.Args {
		switch {
		case listed("-out -keyout", arg.Text):
			c.write(Overwrite, none, argv.Nth(c.Args, i+1))
		case arg.IsOption() && !listed(safe, arg.Text):
			c.gap("the option " + arg.String())
		case !arg.Inert():
			c.Orders = append(c.Orders, arg)
		}
	}
	if argv.Nth(c.Args, 0).Text == "rand" {
		c.Output = Facts
	}
}
