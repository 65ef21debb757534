package helm_test

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/postern/postern/internal/testenv"
	"github.com/postern/postern/test/internal/site"
)

// A workload has the fields of a Deployment or StatefulSet that the tests read.
type workload struct {
	Spec struct {
		Replicas int
		Template struct {
			Metadata struct{ Annotations map[string]string }
			Spec     podSpec
		}
	}
}

type podSpec struct {
	Containers []container
	Volumes    []struct {
		Name                  string
		ConfigMap             struct{ Name string }
		Secret                struct{ SecretName string }
		PersistentVolumeClaim struct{ ClaimName string }
	}
}

type container struct {
	Args  []string
	Ports []struct {
		Name          string
		ContainerPort int
	}
	VolumeMounts                                []struct{ Name, MountPath, SubPath string }
	StartupProbe, LivenessProbe, ReadinessProbe struct{ HTTPGet endpoint }
}

// An endpoint is what a probe or Prometheus asks for. Port is a name.
type endpoint struct{ Scheme, Port, Path string }

// A process is the binary, run on the files and arguments of a pod.
type process struct {
	*site.Site
	container container
	// addresses has the loopback address that stands for each port, by the port's name.
	addresses map[string]string
}

// files returns the files of a pod's volume, as the API server has them.
func (c client) files(pod podSpec, volume string) map[string][]byte {
	files := map[string][]byte{}
	for _, v := range pod.Volumes {
		switch {
		case v.Name != volume:
		case v.Secret.SecretName != "":
			maps.Copy(files, get[struct{ Data map[string][]byte }](c, "secret/"+v.Secret.SecretName).Data)
		case v.ConfigMap.Name != "":
			for name, text := range get[struct{ Data map[string]string }](c, "configmap/"+v.ConfigMap.Name).Data {
				files[name] = []byte(text)
			}
		case v.PersistentVolumeClaim.ClaimName != "":
			c.run(*kubectl, "", "get", "pvc/"+v.PersistentVolumeClaim.ClaimName)
		}
	}
	return files
}

// startPod does the kubelet's work without a container. It changes two things in the configuration and the arguments:
// the mounts move below a temporary directory, and the container's ports move to free ones on loopback.
func (c client) startPod(pod podSpec, trust *tls.Config) *process {
	t := c.t
	p := &process{Site: site.New(t), container: pod.Containers[0]}
	p.addresses = map[string]string{"http": p.Listen, "admin": p.Admin}
	p.Transport.TLSClientConfig = trust
	var moves []string
	for _, port := range p.container.Ports {
		moves = append(moves, fmt.Sprintf("listen: :%d\n", port.ContainerPort), "listen: "+p.addresses[port.Name]+"\n")
	}
	for _, mount := range p.container.VolumeMounts {
		moves = append(moves, " "+mount.MountPath+"/", " "+p.Dir+mount.MountPath+"/")
		if mount.SubPath != "" {
			t.Errorf("%s has a subPath, so the kubelet would never update it", mount.MountPath)
		}
	}
	move := strings.NewReplacer(moves...).Replace
	for _, mount := range p.container.VolumeMounts {
		testenv.Check(t, os.MkdirAll(p.Dir+mount.MountPath, 0o700))
		for name, text := range c.files(pod, mount.Name) {
			p.Write(filepath.Join(mount.MountPath, name), move(string(text)))
		}
	}
	if config := p.config(); strings.Count(config, "listen: 127.0.0.1:") != strings.Count(config, "listen:") {
		t.Fatalf("the configuration listens on a port that the container lacks:\n%s", config)
	}

	p.Output = new(testenv.Log)
	p.Process = p.Command(strings.Fields(move(strings.Join(p.container.Args, " ")))...)
	p.Process.Stdout, p.Process.Stderr = p.Output, p.Output
	testenv.Check(t, p.Process.Start())
	t.Cleanup(func() {
		_ = p.Process.Wait() // The test's context has ended it.
		if t.Failed() {
			t.Log(p.Output)
		}
	})
	testenv.Eventually(t, "the startup probe", func() bool { return p.ask(p.container.StartupProbe.HTTPGet).Status == http.StatusOK })
	return p
}

const configFile = "etc/postern/postern.yaml"

func (p *process) config() string {
	return string(testenv.Must(os.ReadFile(filepath.Join(p.Dir, configFile)))(p.T))
}

// ask returns the zero Answer if there was no answer.
func (p *process) ask(e endpoint) testenv.Answer {
	url := strings.ToLower(e.Scheme) + "://" + p.addresses[e.Port] + e.Path
	answer, _ := testenv.Do(p.T.Context(), p.Transport, http.MethodGet, url, nil, nil)
	return answer
}

func (p *process) probe(name string, e endpoint) {
	p.T.Helper()
	testenv.Eventually(p.T, "the "+name+" probe", func() bool { return p.ask(e).Status == http.StatusOK })
}

// trusting returns the TLS settings of a client that trusts an authority.
func trusting(t *testing.T, ca *testenv.CA) *tls.Config {
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(testenv.Must(os.ReadFile(ca.File))(t))
	return &tls.Config{RootCAs: roots, MinVersion: tls.VersionTLS12}
}
