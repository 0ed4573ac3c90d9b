package adapter_test

import "testing"

func TestVerdictsAreTrue(t *testing.T) {
	t.Parallel()
	pass(t, cases(t, "qnemesis.cases.verdicts-test"))
}

func TestVerdictsAreTrueWithAnAgent(t *testing.T) {
	t.Parallel()
	pass(t, inLab(t, cases(t, "qnemesis.cases.agent-verdicts-test")))
}
