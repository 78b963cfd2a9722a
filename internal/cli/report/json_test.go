package report

import (
	"os"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/imgharden/imgharden/internal/testing/lab/must"
)

func parseJSON(text string) any { return must.Get(jsonschema.UnmarshalJSON(strings.NewReader(text))) }

func compile(schema any) *jsonschema.Schema {
	compiler := jsonschema.NewCompiler()
	compiler.AssertFormat()
	must.Do(compiler.AddResource("schema.json", schema))
	return compiler.MustCompile("schema.json")
}

// walk visits each object in a JSON value.
func walk(value any, visit func(object)) {
	switch value := value.(type) {
	case object:
		visit(value)
		for _, member := range value {
			walk(member, visit)
		}
	case []any:
		for _, item := range value {
			walk(item, visit)
		}
	}
}

// reportSchema returns the published schema, with tighten applied to the description of each object.
func reportSchema(tighten func(description object)) *jsonschema.Schema {
	schema := parseJSON(string(must.Get(os.ReadFile("../../../docs/report.schema.json"))))
	walk(schema, func(o object) {
		if o["type"] == "object" {
			tighten(o)
		}
	})
	return compile(schema)
}

func TestRealReportsFitTheSchema(t *testing.T) {
	schema := reportSchema(func(o object) { o["additionalProperties"] = false })
	runs := realRuns(t)
	runs["several"] = Joined([]Run{runs["not done"], runs["fixed"], runs["not fixed"]})
	for name, run := range runs {
		if err := schema.Validate(parseJSON(render(JSON, run))); err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestSchemaHasExactlyTheFieldsThatAreWritten(t *testing.T) {
	schema := reportSchema(func(o object) {
		o["additionalProperties"], o["minProperties"] = false, len(o["properties"].(object))
	})
	run := filledRuns("text")[1]
	run.Report.Targets[0].Findings = run.Report.Targets[0].Findings[:1]
	run.parts = []Run{run}
	wellFormed := strings.NewReplacer(`"reach": "text"`, `"reach": "any"`,
		`digest": "text"`, `digest": "sha256:0"`, `"fingerprint": "text"`, `"fingerprint": "`+strings.Repeat("0", 32)+`"`)
	if err := schema.Validate(parseJSON(wellFormed.Replace(render(JSON, run)))); err != nil {
		t.Error(err)
	}
}
