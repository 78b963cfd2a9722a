package runner

import (
	"os/exec"
	"syscall"
)

// detach keeps the terminal's signals from a command.
func detach(cmd *exec.Cmd) {
	cmd.SysProcAttr = &syscall.SysProcAttr{CreationFlags: syscall.CREATE_NEW_PROCESS_GROUP}
}
