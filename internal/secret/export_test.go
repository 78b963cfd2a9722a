package secret

// CoreSize lets tests put a secret at a window's edge.
const CoreSize = coreSize

// OtherKinds maps the IDs of the detectors that have no shape to their titles.
func OtherKinds() map[string]string {
	titles := map[string]string{}
	for _, k := range []kind{privateKey, awsSecretKey, urlPassword, authorization, password, namedSecret, login} {
		titles[k.id] = k.title
	}
	return titles
}
