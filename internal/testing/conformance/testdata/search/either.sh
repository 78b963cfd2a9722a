# Succeeds if sudo or sudo-rs lists a rule without a password.
sudo -nl || sudo-rs -nl
