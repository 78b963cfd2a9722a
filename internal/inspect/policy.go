package inspect

type policyFacts struct{}

func (s *Subject) analysePolicy() error { return nil }

// CanChangePolicy answers the second question for the image. It is only called if there is one.
func (s *Subject) CanChangePolicy() Answer { return Answer{Unknown, "policies are not judged"} }

// ToolLines describes each installed coding agent. It is only called if there is an image.
func (s *Subject) ToolLines() []ToolLine { return nil }
