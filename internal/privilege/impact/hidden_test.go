package impact

import "testing"

func TestCatchesRefusal(t *testing.T) {
	const call = "run(['sudo', 'id'], check=True)\n"
	for text, want := range map[string]bool{
		call: false,
		"try:\n  " + call + "except CalledProcessError:\n  pass\n":                        true,
		"def f():\n\ttry:\n\t\tif a:\n\t\t\t" + call + "\n\texcept:\n\t\tpass\nexit(f())": true,
		"try:\n  " + call + "except KeyError:\n  pass\n":                                  false,
		"try:\n  " + call + "except Exception:\n  sys.exit(1)\n":                          false,
		"try:\n  " + call + "finally:\n  pass\n":                                          false,
		"try:\n  " + call + "except:\n  pass\n" + call:                                    false,
		"system(qw(sudo id)) == 0 or die;\n":                                              false,
	} {
		if got := catchesRefusal(text); got != want {
			t.Errorf("got %t for\n%s", got, text)
		}
	}
}
