package manifests

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"
	"unicode/utf8"
)

const (
	// maxLabel is Kubernetes' limit on a name that goes into DNS.
	maxLabel = 63
	// maxName leaves room in a pod's host name for the Job's digest and the worker's index.
	maxName = 40
	// MaxWorkers is the most runs that a server keeps open in one campaign, less room for those of lost pods.
	MaxWorkers = 500
)

var (
	namePattern     = regexp.MustCompile(`^[a-z0-9]([-a-z0-9]*[a-z0-9])?$`)
	wordPattern     = regexp.MustCompile(`^[!-~]+$`)
	quantityPattern = regexp.MustCompile(`^(\d+(\.\d+)?|\.\d+)(m|[kMGT]|[KMGT]i)?$`)
)

// Config describes a hunt on Kubernetes. Errors name its fields by their flags.
type Config struct {
	// Name begins the name of every object. Hunts with the same one share a server.
	Name string
	// Namespace is left to kubectl if it is empty.
	Namespace string
	// Image has qnemesis on its PATH, and all that Command needs. ServerImage needs only qnemesis.
	Image, ServerImage string
	Token              string

	Workers  int
	Duration time.Duration
	Campaign string
	// HuntFlags go to each worker's hunt as they are.
	HuntFlags []string
	// Command is the test, or a built-in target's flags.
	Command []string

	// CPU and Memory are what each worker asks for, and Storage is the size of the server's volume.
	CPU, Memory, Storage string
	// StorageClass is the cluster's default if it is empty.
	StorageClass string
	// ExpireAfter is how long the run of a lost pod stays open.
	ExpireAfter time.Duration
}

// Check returns what Kubernetes or a worker would refuse later, when half of the objects exist. It ignores Token.
func (c Config) Check() error {
	errs := []error{
		checkName("name", c.Name, maxName), checkImage("image", c.Image),
		checkQuantity("cpu", c.CPU, "500m"), checkSize("memory", c.Memory), checkSize("storage", c.Storage),
		checkPositive("duration", c.Duration), checkPositive("expire-after", c.ExpireAfter),
	}
	if c.Namespace != "" {
		errs = append(errs, checkName("namespace", c.Namespace, maxLabel))
	}
	if c.ServerImage != "" {
		errs = append(errs, checkImage("server-image", c.ServerImage))
	}
	if c.StorageClass != "" && !namePattern.MatchString(strings.ReplaceAll(c.StorageClass, ".", "-")) {
		errs = append(errs, fmt.Errorf("--storage-class %q is not the name of a storage class", c.StorageClass))
	}
	if c.Workers < 1 || c.Workers > MaxWorkers {
		errs = append(errs, fmt.Errorf("--workers must be from 1 to %d, not %d", MaxWorkers, c.Workers))
	}
	for _, word := range c.huntArgs() {
		if !utf8.ValidString(word) || strings.ContainsRune(word, 0) {
			errs = append(errs, fmt.Errorf("%q can't be given to a pod: Kubernetes takes only UTF-8 with no NUL", word))
		}
	}
	return errors.Join(errs...)
}

func checkName(flag, name string, limit int) error {
	// A Service's name may not begin with a digit, though a namespace's may.
	if !namePattern.MatchString(name) || len(name) > limit || flag == "name" && name[0] <= '9' {
		return fmt.Errorf("--%s %q must be up to %d lower-case letters, digits and hyphens, such as etcd-nightly", flag, name, limit)
	}
	return nil
}

func checkImage(flag, image string) error {
	if !wordPattern.MatchString(image) {
		return fmt.Errorf("--%s must name an image, such as registry.example/qnemesis-worker:1, not %q", flag, image)
	}
	return nil
}

func checkQuantity(flag, quantity, example string) error {
	if !quantityPattern.MatchString(quantity) || !strings.ContainsAny(quantity, "123456789") {
		return fmt.Errorf("--%s must be an amount above zero, such as %s, not %q", flag, example, quantity)
	}
	return nil
}

// checkSize refuses 512m and 4, which Kubernetes would take for half a byte and four bytes.
func checkSize(flag, size string) error {
	if !strings.ContainsAny(size, "MGT") {
		return fmt.Errorf("--%s needs a unit of Mi, Gi or Ti, as in 4Gi, not %q", flag, size)
	}
	return checkQuantity(flag, size, "4Gi")
}

func checkPositive(flag string, duration time.Duration) error {
	if duration <= 0 {
		return fmt.Errorf("--%s must be above zero, not %v", flag, duration)
	}
	return nil
}
