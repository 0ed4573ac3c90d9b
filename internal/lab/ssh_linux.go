package lab

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"time"

	"golang.org/x/crypto/ssh"
	"golang.org/x/sys/unix"
)

const (
	// sshdDir is in each host.
	sshdDir = "/run/lab"
	// controlDir is in the control node's mount namespace.
	controlDir = "/etc/ssh/qnemesis-lab"
	keyFile    = "id_rsa"
)

const sshdConfig = `HostKey ` + sshdDir + `/host_key
AuthorizedKeysFile ` + sshdDir + `/authorized_keys
PidFile none
AddressFamily inet
PermitRootLogin prohibit-password
PasswordAuthentication no
PubkeyAcceptedKeyTypes +ssh-rsa
PermitUserRC no
PrintMotd no
UseDNS no
MaxSessions 128
MaxStartups 256
Subsystem sftp internal-sftp
`

// sshKeys are made afresh for each lab. The client's is RSA in PEM, which
// every ssh library that Jepsen has used can read.
type sshKeys struct{ client, host keyPair }

type keyPair struct{ private, public string }

func newSSHKeys() (*sshKeys, error) {
	client, err := rsa.GenerateKey(rand.Reader, 2048)
	if err != nil {
		return nil, err
	}
	host, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	hostDER, derErr := x509.MarshalECPrivateKey(host)
	clientPublic, clientErr := ssh.NewPublicKey(client.Public())
	hostPublic, hostErr := ssh.NewPublicKey(host.Public())
	if err := errors.Join(derErr, clientErr, hostErr); err != nil {
		return nil, err
	}
	return &sshKeys{
		client: newKeyPair("RSA PRIVATE KEY", x509.MarshalPKCS1PrivateKey(client), clientPublic),
		host:   newKeyPair("EC PRIVATE KEY", hostDER, hostPublic),
	}, nil
}

func newKeyPair(kind string, der []byte, public ssh.PublicKey) keyPair {
	return keyPair{string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der})), string(ssh.MarshalAuthorizedKey(public))}
}

func (k *sshKeys) serverFiles() map[string]string {
	return map[string]string{"sshd_config": sshdConfig, "host_key": k.host.private, "authorized_keys": k.client.public}
}

func (k *sshKeys) clientFiles() map[string]string {
	return map[string]string{keyFile: k.client.private, "known_hosts": "* " + k.host.public}
}

// sshConfig goes before the machine's own settings, which other hosts keep.
// Jepsen connects anew for each file, and OpenSSH's default key exchange costs much more than this one.
func sshConfig(hosts []*Host) string {
	var patterns []string
	for _, host := range hosts {
		patterns = append(patterns, host.Name, host.Addr.String())
	}
	return "Host " + strings.Join(patterns, " ") + `
  User root
  Port 22
  IdentityFile ` + controlDir + "/" + keyFile + `
  IdentitiesOnly yes
  GlobalKnownHostsFile ` + controlDir + `/known_hosts
  UserKnownHostsFile /dev/null
  UpdateHostKeys no
  ProxyCommand none
  ControlPath none
  KexAlgorithms curve25519-sha256
Host *
`
}

// startSSHD runs in a host's init, and returns once sshd is listening.
func startSSHD(files map[string]string) error {
	if err := errors.Join(replaceFiles(sshdDir, 0o600, files), os.MkdirAll("/run/sshd", 0o755), prepareRootLogin()); err != nil {
		return err
	}
	const logFile = sshdDir + "/sshd.log"
	log, err := os.Create(logFile)
	if err != nil {
		return err
	}
	defer log.Close()
	sshd := exec.Command("sshd", "-D", "-e", "-f", sshdDir+"/sshd_config")
	sshd.Args[0] = sshd.Path // it runs itself again for each connection
	sshd.Stderr = log
	sshd.SysProcAttr = &unix.SysProcAttr{Setsid: true}
	if err := sshd.Start(); err != nil {
		return err
	}
	deadline := time.Now().Add(time.Minute)
	for reap(func(int, unix.WaitStatus) {}) && time.Now().Before(deadline) {
		if connection, err := net.Dial("tcp", "127.0.0.1:22"); err == nil {
			return connection.Close()
		}
		time.Sleep(10 * time.Millisecond)
	}
	said, _ := os.ReadFile(logFile)
	return fmt.Errorf("sshd did not start: %s", said)
}

var lockedRoot = regexp.MustCompile(`(?m)^root:![^:]*:`)

func prepareRootLogin() error {
	// Bash reads this for every ssh command, and the machine's may be slow or may print.
	if err := replaceFiles("/root", 0o644, map[string]string{".bashrc": ""}); err != nil {
		return err
	}
	// Even with a key, sshd refuses an account that is locked rather than without a password.
	accounts, err := os.ReadFile("/etc/shadow")
	if err != nil || !lockedRoot.Match(accounts) {
		return nil
	}
	return replaceFiles("/etc", 0o600, map[string]string{"shadow": lockedRoot.ReplaceAllLiteralString(string(accounts), "root:*:")})
}
