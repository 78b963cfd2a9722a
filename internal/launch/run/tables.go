package run

// The tables join the flags of docker, podman and nerdctl, which agree on every flag that they share.

// Podman and nerdctl take their global flags after the subcommand too.
const (
	globalSwitches = `debug-full experimental insecure-registry kube-hide-dupe noout syslog tls tlsverify transient-store`
	globalValued   = `
		bridge-ip cdi-spec-dir cdi-spec-dirs cgroup-manager cni-netconfpath cni-path config conmon data-root
		db-backend events-backend hooks-dir host-gateway-ip hosts-dir identity imagestore module
		network-cmd-path network-config-dir out root runroot runtime runtime-flag snapshotter ssh
		storage-driver storage-opt tlscacert tlscert tlskey tmpdir url userns-remap volumepath`
)

var globalFlags = newFlagTable(
	globalSwitches+` debug,D remote,r`,
	globalValued+` address,a connection context,c host,H log-level,l namespace,n`,
)

var runFlags = newFlagTable(globalSwitches+`
	debug detach,d disable-content-trust env-host help http-proxy init interactive,i no-healthcheck
	no-hostname no-hosts oom-kill-disable passwd privileged publish-all,P quiet,q read-only read-only-tmpfs
	replace rm rmi rootfs sig-proxy tls-verify tty,t unsetenv-all use-api-socket`,
	globalValued+`
	add-host address annotation arch attach,a authfile blkio-weight blkio-weight-device cap-add cap-drop
	cert-dir cgroup-conf cgroup-parent cgroupns cgroups chrootdirs cidfile conmon-pidfile
	cosign-certificate-identity cosign-certificate-identity-regexp cosign-certificate-oidc-issuer
	cosign-certificate-oidc-issuer-regexp cosign-key cpu-count cpu-percent cpu-period cpu-quota cpu-rt-period
	cpu-rt-runtime cpu-shares,c cpus cpuset-cpus cpuset-mems creds decryption-key detach-keys device
	device-cgroup-rule device-read-bps device-read-iops device-write-bps device-write-iops dns dns-opt
	dns-option dns-search domainname entrypoint env,e env-file env-merge expose gidmap gpus group-add
	group-entry health-cmd health-interval health-log-destination health-max-log-count health-max-log-size
	health-on-failure health-retries health-start-interval health-start-period health-startup-cmd
	health-startup-interval health-startup-retries health-startup-success health-startup-timeout
	health-timeout hostname,h hosts-file hostuser image-volume init-binary init-ctr init-path io-maxbandwidth
	io-maxiops ip ip6 ipc ipfs-address isolation kernel-memory label,l label-file link link-local-ip
	log-driver log-level log-opt mac-address memory,m memory-reservation memory-swap memory-swappiness mount
	name namespace net net-alias network network-alias oom-score-adj os passwd-entry personality pid pidfile
	pids-limit platform pod pod-id-file preserve-fd preserve-fds publish,p pull rdt-class requires restart
	retry retry-delay sdnotify seccomp-policy secret security-opt shm-size shm-size-systemd stop-signal
	stop-timeout subgidname subuidname sysctl systemd timeout tmpfs tz uidmap ulimit umask unsetenv user,u
	userns uts variant verify volume,v volume-driver volumes-from workdir,w`,
)

var composeFlags = newFlagTable(
	`all-resources compatibility dry-run verbose`,
	`ansi env-file file,f parallel profile progress project-directory project-name,p`,
)
