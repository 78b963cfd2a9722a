package polkit

import (
	"bytes"
	"reflect"
	"slices"
	"strings"

	"github.com/tdewolff/parse/v2"
	"github.com/tdewolff/parse/v2/js"
)

// A rule is a function that is given to polkit.addRule.
type rule struct {
	file string
	// body is nil for code that cannot be followed.
	body *js.BlockStmt
	// params names the action and the subject.
	params []string
}

// parseRules returns the rules of a file. Any other statement may add a rule too, so it stands for one.
func parseRules(file string, content []byte) (rules []rule) {
	content = bytes.TrimPrefix(content, []byte("\uFEFF"))
	script, err := js.Parse(parse.NewInputBytes(slices.Clone(content)), js.Options{})
	if err != nil {
		return []rule{{file: file}}
	}
	for _, statement := range script.List {
		switch statement := statement.(type) {
		case *js.Comment, *js.EmptyStmt, *js.DirectivePrologueStmt:
		case *js.ExprStmt:
			switch method, argument := polkitCall(statement.Value); method {
			case "addAdminRule", "log": // an administrator still needs a password
			case "addRule":
				rules = append(rules, newRule(file, argument))
			default:
				rules = append(rules, rule{file: file})
			}
		default:
			rules = append(rules, rule{file: file})
		}
	}
	return rules
}

// polkitCall takes polkit.METHOD(ARGUMENT) apart.
func polkitCall(x js.IExpr) (method string, argument js.IExpr) {
	call, ok := x.(*js.CallExpr)
	if !ok || len(call.Args.List) != 1 {
		return "", nil
	}
	if name := dottedName(call.X); len(name) == 2 && name[0] == "polkit" {
		return name[1], call.Args.List[0].Value
	}
	return "", nil
}

// dottedName returns the parts of a.b.c, or nil.
func dottedName(x js.IExpr) []string {
	switch x := x.(type) {
	case *js.Var:
		return []string{string(x.Name())}
	case *js.DotExpr:
		if object := dottedName(x.X); object != nil {
			return append(object, x.Y.String())
		}
	}
	return nil
}

func newRule(file string, function js.IExpr) rule {
	f, ok := function.(*js.FuncDecl)
	if !ok {
		return rule{file: file}
	}
	r := rule{file: file, body: &f.Body}
	for _, param := range f.Params.List {
		r.params = append(r.params, param.Binding.String())
	}
	return r
}

// An outcome is a set of the things that a rule may do.
type outcome uint8

const (
	grants outcome = 1 << iota
	// refuses includes asking for a password.
	refuses
	// abstains leaves the question to the next rule.
	abstains
	// continues goes on to the next statement.
	continues

	anything = grants | refuses | abstains | continues
)

var resultNames = map[string]outcome{
	"yes": grants, "no": refuses, "not_handled": abstains,
	"auth_self": refuses, "auth_self_keep": refuses, "auth_admin": refuses, "auth_admin_keep": refuses,
}

// An evaluation holds one question against one rule. Its values are strings, ints, bools, lists of
// strings, and nil for what is not known.
type evaluation struct {
	rule
	action string
	who    Subject
}

func (r rule) outcome(action string, who Subject) outcome {
	if r.body == nil {
		return anything
	}
	return evaluation{r, action, who}.run(r.body)
}

func (e evaluation) run(statement js.IStmt) outcome {
	switch s := statement.(type) {
	case nil, *js.EmptyStmt, *js.Comment:
		return continues
	case *js.BlockStmt:
		result := continues
		for _, next := range s.List {
			if result&continues != 0 {
				result = result&^continues | e.run(next)
			}
		}
		return result
	case *js.IfStmt:
		switch e.value(s.Cond) {
		case true:
			return e.run(s.Body)
		case false:
			return e.run(s.Else)
		}
		return e.run(s.Body) | e.run(s.Else)
	case *js.ReturnStmt:
		return e.returned(s.Value)
	case *js.ExprStmt, *js.VarDecl:
		// Neither returns, and a variable is never taken to be known.
		return continues
	}
	return anything
}

func (e evaluation) returned(x js.IExpr) outcome {
	if x == nil || x.String() == "null" || x.String() == "undefined" {
		return abstains
	}
	text, _ := e.value(x).(string)
	if result, ok := resultNames[text]; ok {
		return result
	}
	return anything &^ continues
}

func (e evaluation) value(x js.IExpr) any {
	switch x := x.(type) {
	case *js.GroupExpr:
		return e.value(x.X)
	case *js.LiteralExpr:
		return literal(x)
	case *js.DotExpr:
		return e.property(dottedName(x))
	case *js.CallExpr:
		return e.call(x)
	case *js.BinaryExpr:
		return binary(x.Op, e.value(x.X), e.value(x.Y))
	case *js.UnaryExpr:
		switch operand := e.value(x.X).(type) {
		case bool:
			if x.Op == js.NotToken {
				return !operand
			}
		case int:
			if x.Op == js.NegToken {
				return -operand
			}
		}
	}
	return nil
}

func literal(x *js.LiteralExpr) any {
	switch text := string(x.Data); {
	case x.TokenType == js.StringToken && !strings.Contains(text, `\`):
		return text[1 : len(text)-1]
	case text == "true", text == "false":
		return text == "true"
	case text == "0", text == "1": // what indexOf is compared with
		return int(text[0] - '0')
	}
	return nil
}

// The positions of a rule's parameters.
const actionParam, subjectParam = 0, 1

func (e evaluation) property(name []string) any {
	switch {
	case len(name) == 3 && name[0] == "polkit" && name[1] == "Result":
		return strings.ToLower(name[2])
	case e.is(name, actionParam, "id"):
		return e.action
	case e.is(name, subjectParam, "user"):
		return e.who.User
	}
	return nil
}

func (e evaluation) is(name []string, param int, member string) bool {
	return param < len(e.params) && slices.Equal(name, []string{e.params[param], member})
}

func (e evaluation) call(x *js.CallExpr) any {
	method, isMethod := x.X.(*js.DotExpr)
	if !isMethod || len(x.Args.List) != 1 {
		return nil
	}
	argument, known := e.value(x.Args.List[0].Value).(string)
	if !known {
		return nil
	}
	if e.is(dottedName(method), subjectParam, "isInGroup") {
		return slices.Contains(e.who.Groups, argument)
	}
	text, known := e.value(method.X).(string)
	switch name := method.Y.String(); {
	case known && name == "indexOf":
		return strings.Index(text, argument)
	case known && name == "startsWith":
		return strings.HasPrefix(text, argument)
	}
	return nil
}

func binary(op js.TokenType, x, y any) any {
	switch {
	case op == js.AndToken && (x == false || y == false):
		return false
	case op == js.OrToken && (x == true || y == true):
		return true
	case x == nil || reflect.TypeOf(x) != reflect.TypeOf(y):
		return nil
	case op == js.EqEqToken, op == js.EqEqEqToken:
		return x == y
	case op == js.NotEqToken, op == js.NotEqEqToken:
		return x != y
	case op == js.AndToken && x == true, op == js.OrToken && x == false:
		return y
	}
	a, isNumber := x.(int)
	b, _ := y.(int)
	comparisons := map[js.TokenType]bool{js.LtToken: a < b, js.GtToken: a > b, js.GtEqToken: a >= b}
	if result, ok := comparisons[op]; ok && isNumber {
		return result
	}
	return nil
}
