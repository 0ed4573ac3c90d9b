// Package agentbench_test measures the agent, with no settings, on the suites' databases under Jepsen.
// It looks at the nodes from outside, through /proc, so nothing here rests on the agent's own word.
package agentbench_test
