package launch_test

import (
	"os"
	"strings"
	"testing"

	"github.com/imgharden/imgharden/internal/launch"
	"github.com/imgharden/imgharden/internal/launch/run"
)

func readCommand(t testing.TB, line string) *launch.Container {
	t.Helper()
	containers, err := run.Read(t.Context(), strings.Fields(line), nil)
	if err != nil {
		t.Fatal(err)
	}
	return containers[0]
}

func TestReadCommand(t *testing.T) {
	inDir(t, "-- vars --\n# note\r\nA=file\r\nB\r\n")
	const plain = "image a ¦ network bridge outside ¦ "
	for line, want := range map[string]string{
		"docker run a claude --privileged":                                       plain + "command [claude --privileged]",
		"timeout -s KILL 5 nice sudo --preserve-env=A docker run a":              plain,
		"docker run --name --privileged a":                                       plain,
		"docker run --privileged --privileged=false a":                           plain,
		"docker run --privileged=1 --read-only -- a":                             plain + "privileged ¦ read-only",
		"docker run -itu0 a":                                                     plain + "user 0",
		"docker run -du=1:2 --group-add docker a":                                plain + "user 1:2 ¦ group docker",
		"docker run -itv /x:/y:ro,z a":                                           plain + "bind /x>/y ro",
		"sudo -E -u docker A=1 /usr/bin/docker --context c create a":             plain,
		"env -u X nerdctl -n k8s container run --cap-add bpf,cap_all a":          plain + "cap-add BPF ¦ cap-add ALL",
		`podman run --entrypoint ["a","b"] --rmi a`:                              plain + "entrypoint [a b]",
		"docker run --entrypoint= a":                                             plain + "entrypoint []",
		"docker run --security-opt seccomp:unconfined a":                         plain + "security seccomp unconfined",
		"docker run --pid host --pid= --ipc=host a":                              plain + "namespace ipc host",
		"docker run --device /dev/sda:/dev/x:r a":                                plain + "device /dev/sda",
		"docker run -e A=flag --env-file vars a":                                 plain + "env A file @vars:2 ¦ env B @vars:3 ¦ env A flag",
		"docker run -v ./p:/p/ -v data:/d -v /anon --tmpfs /t:exec a":            plain + "bind ./p>/p rw ¦ volume data>/d rw ¦ volume >/anon rw ¦ tmpfs >/t rw",
		`docker run -v C:/p:/p:ro a`:                                             plain + "bind C:/p>/p ro",
		`docker run --mount type=bind,"src=/a,b",dst=/c,ro=false a`:              plain + "bind /a,b>/c rw",
		"docker run --mount dst=/c,volume-opt=o=bind,volume-opt=device=/run a":   plain + "bind /run>/c rw",
		"podman run --mount type=glob,src=/run/d*.sock a":                        plain + "bind /run>/run rw",
		"docker run --use-api-socket a":                                          plain + "bind /var/run/docker.sock>/var/run/docker.sock rw",
		"docker run -p 127.0.0.1:1:1 -p [::1]:2:2 -p 3:3 a":                      plain + "port",
		"docker run --new=x --newer --privileged a":                              plain + "privileged ¦ unknown: the flag --new is not known ¦ unknown: the flag --newer is not known",
		"podman run --secret s --secret t,target=/t,uid=1 --secret e,type=env a": plain + "secret >/run/secrets/s ro ¦ secret >/t rw ¦ env e",
		"podman run --umask 027 --runtime crun --systemd=false --rootfs=false a": plain,
		"podman --hooks-dir h run --umask 0002 a":                                plain + "unknown: --hooks-dir runs hooks that can change the container ¦ unknown: --umask leaves the files that root creates open to others",
		"docker run --mount dst=/a,new=1 --security-opt new=1 a":                 plain + "volume >/a rw ¦ security new 1 ¦ unknown: a mount has an option that is not known ¦ unknown: the security option new is not known",
		"docker run --net=none a":                                                "image a",
		"docker run --network name=host a":                                       "image a ¦ namespace network host",
		"docker run --network name=n,alias=x --network m a":                      "image a ¦ network n undeclared ¦ network m undeclared",
	} {
		t.Run(line, func(t *testing.T) { wantSettings(t, readCommand(t, line), want) })
	}
}

func TestReadCommandRefuses(t *testing.T) {
	inDir(t, "")
	for line, want := range map[string]string{
		"":                                     "names no engine",
		"kubectl run a":                        "does not start with docker",
		"env -C /srv docker run -v .:/w a":     "does not start with docker",
		"sudo -R /srv docker run -v /a:/w a":   "does not start with docker",
		"sudo --chroot=/srv docker run a":      "does not start with docker",
		"xargs -I @ docker run @ a":            "does not start with docker",
		"docker exec a":                        "not a docker run",
		"docker run --rm":                      "names no image",
		"docker run -e":                        "--env needs a value",
		"docker run --priviledged a":           "did you mean --privileged?",
		"docker run -iX a b":                   "the flag -X is not known",
		"docker --new=" + hidden + " run a":    "the flag --new is not known",
		"docker run --rm=" + hidden + " a":     "--rm takes only true or false",
		"docker run -v a:b:c:" + hidden + " a": "SOURCE:/TARGET",
		"docker run --mount type=bind a":       "no target",
		"docker compose run a":                 "only up",
		"docker compose up":                    "no compose file",
	} {
		t.Run(line, func(t *testing.T) {
			_, err := run.Read(t.Context(), strings.Fields(line), nil)
			wantError(t, err, want)
		})
	}
}

func TestHolds(t *testing.T) {
	for flags, want := range map[string][2]bool{
		"":                                   {true, false},
		"--cap-drop setuid":                  {false, false},
		"--cap-drop all":                     {false, false},
		"--cap-drop all --cap-add sys_admin": {false, true},
		"--cap-add all --cap-drop sys_admin": {true, false},
		"--cap-add all --cap-drop all":       {true, true},
		"--cap-add setuid --cap-drop setuid": {true, false},
		"--privileged --cap-drop all":        {true, true},
	} {
		c := readCommand(t, "docker run "+flags+" a")
		_, setuid := c.Holds("SETUID")
		_, admin := c.Holds("SYS_ADMIN")
		if got := [2]bool{setuid, admin}; got != want {
			t.Errorf("%q: SETUID and SYS_ADMIN are %v, want %v", flags, got, want)
		}
	}
}

func TestNoNewPrivileges(t *testing.T) {
	for option, want := range map[string]bool{
		"no-new-privileges": true, "no-new-privileges:true": true, "no-new-privileges=1": true,
		"no-new-privileges=false": false, "no-new-privileges --security-opt no-new-privileges:false": false, "label=disable": false,
	} {
		if got := readCommand(t, "docker run --security-opt "+option+" a").NoNewPrivileges().Value; got != want {
			t.Errorf("%s: got %v", option, got)
		}
	}
}

func TestHoldsEngineSocket(t *testing.T) {
	inDir(t, "")
	if err := os.Symlink("/run/containerd/containerd.sock", "innocent"); err != nil {
		t.Skip(err)
	}
	for volume, want := range map[string]bool{
		"/var/run/docker.sock:/s:ro": true, "//var/run/../run//docker.sock:/s": true, "/:/host": true, "/var:/v": true,
		"/run/:/r": true, "/run/user/1000:/r": true, "/run/podman:/r": true, "/x/podman.sock:/s": true,
		"/home/u/.docker/run:/r": true, "/x/relay:/var/run/docker.sock": true, "./innocent:/s": true,
		"/var/log:/l": false, "/run/user/1000/keyring:/k": false, "/runner:/r": false, "/tmp/ssh.sock:/s": false,
		"/dev/null:/var/run/docker.sock": false, "run:/var/run": false, "./docker:/d": false,
	} {
		if got := readCommand(t, "docker run -v "+volume+" a").Mounts[0].HoldsEngineSocket(); got != want {
			t.Errorf("%s: got %v", volume, got)
		}
	}
}

func TestExposes(t *testing.T) {
	inDir(t, "-- ws/policy/file --\n-- elsewhere/file --\n")
	for link, target := range map[string]string{"in": "ws/policy", "ws/out": "../elsewhere"} {
		if err := os.Symlink(target, link); err != nil {
			t.Skip(err)
		}
	}
	for mounts, want := range map[string]string{
		"./ws:/w ./ws/policy:/p":                          "/w/policy",
		"./ws/policy/file:/w ./ws/policy:/p":              "/w",
		"./ws:/w ./in:/p":                                 "/w/policy",
		"./ws:/w ./ws/out:/p":                             "/w/out",
		"v:/w v:/p":                                       "/w",
		".:/w ./ws/policy:/p ./ws/policy:/w/ws/policy:ro": "/w/ws/policy",
		"./ws:/w ./ws/policy:/p ./ws/policy:/w/policy:ro": "",
		"./ws:/w ./ws2:/p":                                "",
		"/w /p":                                           "",
	} {
		c := readCommand(t, "docker run -v "+strings.ReplaceAll(mounts, " ", " -v ")+" a")
		if got, _ := c.Exposes(c.Mounts[0], c.Mounts[1]); got != want {
			t.Errorf("%s: got %q, want %q", mounts, got, want)
		}
	}
}

func FuzzReadCommand(f *testing.F) {
	f.Add("sudo -E docker -H x run -itu0 --mount type=bind,src=/a,dst=/b -v C:/a:/b:ro --net name=x -p [::1]:1:1 a b")
	f.Fuzz(func(t *testing.T, line string) {
		if strings.Contains(line, "compose") || strings.Contains(line, "env-file") || strings.Contains(line, "seccomp") {
			t.Skip("it would read files of this machine")
		}
		containers, err := run.Read(t.Context(), strings.Split(line, " "), nil)
		if err == nil && (len(containers) != 1 || containers[0].Image.Value == "") {
			t.Errorf("no image and no error")
		}
	})
}
