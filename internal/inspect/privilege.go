package inspect

import "github.com/imgharden/imgharden/internal/account"

type privilegeFacts struct{}

func (s *Subject) analysePrivilege() error { return nil }

func historyPasswords(*Image) []account.Password { return nil }

// CanBecomeRoot answers the first question for the image. It is only called if there is one.
func (s *Subject) CanBecomeRoot() Answer { return Answer{Unknown, "privileges are not judged"} }

// Breaks returns the ways in which start-up worked before a repair, and would not after it.
func Breaks(_, _ *Subject) []Break { return nil }
