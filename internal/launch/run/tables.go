package run

// The tables join the flags of docker, podman and nerdctl, which agree on every flag that they share.
// An entry is a name, then a letter after a comma if it has one, then "=" if it takes a value.

// Podman and nerdctl take these global flags after the subcommand too.
var sharedFlags = flagLists{
	modelled: `config= url=`,
	// These say how the client talks and logs, and where the engine keeps its state.
	harmless: `
		bridge-ip= cgroup-manager= cni-netconfpath= cni-path= cpu-profile= data-root= db-backend= debug-full
		events-backend= experimental help host-gateway-ip= hosts-dir= identity= imagestore= insecure-registry
		kube-hide-dupe max-workers= memory-profile= network-cmd-path= network-config-dir= noout out=
		registries-conf= root= runroot= snapshotter= ssh= storage-driver= storage-opt= syslog tls tls-ca= tls-cert=
		tls-details= tls-key= tlscacert= tlscert= tlskey= tlsverify tmpdir= trace transient-store userns-remap=
		volumepath=`,
	unmodelled: `cdi-spec-dir= cdi-spec-dirs= conmon= default-mounts-file= hooks-dir= module= runtime= runtime-flag=`,
}

var globalFlags = newFlagTable(sharedFlags, flagLists{
	modelled: `connection= context,c= host,H= remote,r`,
	harmless: `address,a= debug,D log-level,l= namespace,n= version,v`,
})

var runFlags = newFlagTable(sharedFlags, flagLists{
	modelled: `
		arch= cap-add= cap-drop= cgroupns= device= device-cgroup-rule= entrypoint= env,e= env-file= env-host
		group-add= health-cmd= health-startup-cmd= ipc= label,l= mount= name= net= network= os= pid= platform=
		privileged publish,p= publish-all,P read-only secret= security-opt= tmpfs= use-api-socket user,u= userns=
		uts= variant= volume,v= workdir,w=`,
	unmodelled: `
		annotation= chrootdirs= env-merge= gidmap= group-entry= hostuser= image-volume= init-binary= init-path=
		passwd-entry= pod= pod-id-file= preserve-fd= preserve-fds= rootfs seccomp-policy= subgidname= subuidname=
		systemd= uidmap= umask= unsetenv= unsetenv-all volume-driver= volumes-from=`,
}, flagLists{
	// Resources. An engine takes only the sysctls of the container's own namespaces.
	harmless: `
		blkio-weight= blkio-weight-device= cgroup-conf= cgroup-parent= cgroups= cpu-count= cpu-percent= cpu-period=
		cpu-quota= cpu-rt-period= cpu-rt-runtime= cpu-shares,c= cpus= cpuset-cpus= cpuset-mems= device-read-bps=
		device-read-iops= device-write-bps= device-write-iops= gpus= io-maxbandwidth= io-maxiops= isolation=
		kernel-memory= memory,m= memory-reservation= memory-swap= memory-swappiness= oom-kill-disable oom-score-adj=
		personality= pids-limit= rdt-class= shm-size= shm-size-systemd= sysctl= ulimit=`,
}, flagLists{
	// Names and addresses on the networks that --network chooses.
	harmless: `
		add-host= dns= dns-opt= dns-option= dns-search= domainname= expose= hostname,h= hosts-file= http-proxy ip=
		ip6= link= link-local-ip= mac-address= net-alias= network-alias= no-hostname no-hosts`,
}, flagLists{
	// How the image is fetched.
	harmless: `
		authfile= cert-dir= cosign-certificate-identity= cosign-certificate-identity-regexp=
		cosign-certificate-oidc-issuer= cosign-certificate-oidc-issuer-regexp= cosign-key= creds= decryption-key=
		disable-content-trust ipfs-address= pull= quiet,q retry= retry-delay= signature-policy= tls-verify verify=`,
}, flagLists{
	// The terminal, logs and the container's life.
	harmless: `
		address= attach,a= cidfile= conmon-pidfile= debug detach,d detach-keys= health-interval=
		health-log-destination= health-max-log-count= health-max-log-size= health-on-failure= health-retries=
		health-start-interval= health-start-period= health-startup-interval= health-startup-retries=
		health-startup-success= health-startup-timeout= health-timeout= init init-ctr= interactive,i label-file=
		log-driver= log-level= log-opt= namespace= pidfile= replace requires= restart= rm rmi sdnotify= sig-proxy
		stop-signal= stop-timeout= timeout= tty,t tz=`,
}, flagLists{
	// Each can only take away what is judged without it.
	harmless: `no-healthcheck passwd read-only-tmpfs`,
})

var composeFlags = newFlagTable(flagLists{
	modelled: `env-file= file,f= project-directory=`,
	// Every profile is judged.
	harmless: `all-resources ansi= compatibility dry-run parallel= profile= progress= project-name,p= verbose`,
})
