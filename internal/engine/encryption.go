package engine

import (
	"context"
	"slices"
	"time"

	"github.com/postern/postern/internal/job"
	"github.com/postern/postern/internal/model"
)

// conversionRest is how many times as long as a step of the conversion the store is left to other work.
const conversionRest = 3

// convertPayloads encrypts what was stored in plain text. It waits until no running node writes more of that.
func (e *Engine) convertPayloads(ctx context.Context) error {
	if ready, err := e.shouldConvert(ctx); !ready {
		return err
	}
	return e.store.Cluster.RunSingleton(ctx, "encrypt payloads", time.Second, func(ctx context.Context) error {
		e.log.Info("encrypting the payloads that were stored in plain text", "hint", `"postern status" shows the progress`)
		for {
			start := time.Now()
			done, err := e.store.Encryption.ConvertSome(ctx, e.wipePlainText)
			if done {
				e.log.Info("all stored payloads are encrypted", "hint", "earlier backups still hold them in plain text")
			}
			if done || err != nil {
				return err
			}
			job.Sleep(ctx, min(conversionRest*time.Since(start), time.Second))
			if all, err := e.allNodesEncrypt(ctx); !all {
				return err
			}
		}
	})
}

func (e *Engine) wipePlainText(ctx context.Context) error {
	left, err := e.store.Retention.WipeNow(ctx)
	if left != "" {
		e.log.Warn("the database's files still hold old plain text, in space that is not in use", "hint", left)
	}
	if err != nil {
		// Each try slows down commits, and the cause is usually a long read.
		job.Sleep(ctx, wipeEvery)
	}
	return err
}

func (e *Engine) shouldConvert(ctx context.Context) (bool, error) {
	if !e.Spec().EncryptPayloads {
		return false, nil
	}
	if progress, err := e.store.Encryption.Progress(ctx); err != nil || progress.Done {
		return false, err
	}
	return e.allNodesEncrypt(ctx)
}

func (e *Engine) allNodesEncrypt(ctx context.Context) (bool, error) {
	nodes, err := e.nodes.All(ctx)
	return err == nil && !slices.ContainsFunc(nodes, model.Node.WritesPlainText), err
}
