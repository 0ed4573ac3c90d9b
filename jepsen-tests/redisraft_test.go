package suites_test

import (
	"os"
	"strings"
	"testing"

	"qnemesis/internal/testneed"
)

func TestRedisRaftSaysHowToGetItsModule(t *testing.T) {
	needPackages(t, "redisraft")
	status, output, _ := run(t, "redisraft", "--binary", "/bin/sh")
	if status == 0 || !strings.Contains(output, "is not a RedisRaft module. Build redisraft.so") {
		t.Errorf("got status %d:\n%s", status, output)
	}
}

func TestRedisRaftIsValidWhileItsMembersChange(t *testing.T) {
	testneed.Jepsen(t)
	build := os.Getenv("REDISRAFT_FLAGS")
	if build == "" {
		t.Skip("needs RedisRaft: set REDISRAFT_FLAGS to its --binary and --redis-server, with absolute paths")
	}
	needPackages(t, "redisraft")
	args := strings.Fields("redisraft --faults membership --frequent-snapshots --time-limit 20 " + build)
	if status, output, _ := run(t, args...); status != 0 || !strings.Contains(output, ":grow") {
		t.Errorf("got status %d, want 0 after a node has rejoined:\n%s", status, output)
	}
}
