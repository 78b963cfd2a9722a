# Runs as the agent, as the entrypoint's command. Prints its variables and the files that start-up has left.
# Sizes stand for contents, and who owns a file is left out: a step that the agent now takes makes it the agent's.
{
	env | grep -v '^\(_\|SHLVL\|OLDPWD\)='
	find /home/agent /workspace /data /srv/app /tmp/app /etc/app -type d -printf '%p\n' -o -printf '%p %y %s\n'
} 2>/dev/null >&3
