package server

import (
	"context"

	"github.com/postern/postern/internal/admin/access"
	"github.com/postern/postern/internal/config"
	"github.com/postern/postern/internal/fileaudit"
	"github.com/postern/postern/internal/spec"
)

func (g *Server) newFileAudit() *fileaudit.Recorder {
	if !g.store.Cluster.Shared() {
		return fileaudit.New(g.store.Audit, nil, g.telemetry.Log)
	}
	return fileaudit.New(g.store.Audit, g.OtherNodes, g.telemetry.Log)
}

// auditFile records how the keys, tokens and roles of the running configuration differ from those before it.
func (g *Server) auditFile(ctx context.Context, c *config.Config) {
	file := fileaudit.File{Node: c.NodeName, OIDC: c.OIDC}
	for _, token := range g.tokens() {
		file.Tokens = append(file.Tokens, fileaudit.Token(token))
	}
	if c.Admin.TokenFile != "" {
		file.OwnToken = access.DefaultName
	}
	if c.Role != spec.Deliver {
		file.Keys = g.FileKeys(c.KeySets)
	}
	g.fileAudit.Record(ctx, file)
}
